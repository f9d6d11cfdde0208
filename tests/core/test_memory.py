"""Memory and CPU limits, on a synthetic cgroup tree."""

import pytest

from qlsets.core import cgroups, threads
from qlsets.core.memory import get_available_memory

CGROUP_V2_FILES = {
    "cgroup": "0::/jobs/mine\n",
    "jobs/memory.max": "5000\n",
    "jobs/memory.stat": "anon 2000\nfile 2500\n",
    "jobs/cpu.max": "max 100000\n",
    "jobs/mine/memory.max": "max\n",
    "jobs/mine/memory.stat": "anon 1000\n",
    "jobs/mine/cpu.max": "50000 100000\n",
    "jobs/other/memory.max": "10\n",
    "jobs/other/memory.stat": "anon 1\n",
}
CGROUP_V1_FILES = {
    "cgroup": "4:memory:/mine\n2:cpu,cpuacct:/docker/unseen\n0::/\n",
    "memory/memory.limit_in_bytes": "9223372036854771712\n",
    "memory/memory.stat": "total_rss 7\n",
    "memory/mine/memory.limit_in_bytes": "4000\n",
    "memory/mine/memory.stat": "total_rss 1000\n",
    "cpu,cpuacct/cpu.cfs_quota_us": "100000\n",
    "cpu,cpuacct/cpu.cfs_period_us": "100000\n",
}


@pytest.fixture
def cgroup_root(tmp_path, monkeypatch):
    monkeypatch.setattr(cgroups, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(cgroups, "_CGROUP_FILE", tmp_path / "cgroup")
    monkeypatch.setattr(threads, "_get_cpu_quota", threads._get_cpu_quota.__wrapped__)
    monkeypatch.setattr("os.process_cpu_count", lambda: 64)
    return tmp_path


@pytest.mark.parametrize("files", [CGROUP_V1_FILES, CGROUP_V2_FILES])
def test_limits_come_from_the_process_cgroup_and_its_ancestors(cgroup_root, files):
    for name, text in files.items():
        (cgroup_root / name).parent.mkdir(parents=True, exist_ok=True)
        (cgroup_root / name).write_text(text)
    assert (get_available_memory(), threads.get_core_count()) == (3000, 1)


def test_a_system_without_groups_has_no_limits(cgroup_root):
    assert get_available_memory() > 10**7
    assert threads.get_core_count() == 64
