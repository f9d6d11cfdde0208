"""The kernel cache, on a kernel that is defined across three modules."""

import importlib
import sys
from pathlib import Path

import pytest

from qlsets.core import kernel_cache

MODULE_SOURCES = {
    "sample_constants": "STEP = 1\n",
    "sample_helper": """
from qlsets.core.jit import inline_kernel
from sample_constants import STEP
@inline_kernel
def step(x):
    return x + STEP
""",
    "sample_kernel": """
from qlsets.core.jit import kernel
from sample_helper import step
@kernel
def twice(x):
    return step(step(x))
""",
}


@pytest.fixture
def run_kernel(tmp_path, monkeypatch):
    """A function that reimports and calls the kernel, and returns (result, whether the cache was hit)."""
    for name, text in MODULE_SOURCES.items():
        (tmp_path / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))

    def reimport_and_run():
        kernel_cache._hash_source_file.cache_clear()
        twice = importlib.import_module("sample_kernel").twice
        result = twice(0)
        for name in MODULE_SOURCES:
            del sys.modules[name]
        return result, bool(twice.stats.cache_hits)

    return reimport_and_run


def test_a_changed_dependency_triggers_recompilation(run_kernel, tmp_path):
    assert [run_kernel(), run_kernel()] == [(2, False), (2, True)]
    (tmp_path / "sample_constants.py").write_text("STEP = 5\n")
    assert run_kernel() == (10, False)
    (tmp_path / "sample_helper.py").write_text(MODULE_SOURCES["sample_helper"].replace("+", "-"))
    assert [run_kernel(), run_kernel()] == [(-10, False), (-10, True)]


@pytest.mark.parametrize("corrupt", [lambda _: b"", lambda data: data[:-900] + bytes(400) + data[-500:]])
def test_a_corrupt_cache_file_is_replaced(run_kernel, tmp_path, corrupt):
    run_kernel()
    (file,) = tmp_path.rglob("*.nbc")
    file.write_bytes(corrupt(file.read_bytes()))
    assert [run_kernel(), run_kernel()] == [(2, False), (2, True)]


def test_a_full_disk_causes_only_cache_misses(run_kernel, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", raise_disk_full)
    assert [run_kernel(), run_kernel()] == [(2, False), (2, False)]
