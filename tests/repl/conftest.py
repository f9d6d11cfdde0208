import io
import os
import re
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pexpect
import pyte
import pytest
from qlsets.repl.cli import main
from qlsets.repl.display.output import Output
from qlsets.repl.shell.loop import Shell

import qlsets

# In order of frequency.
WORDS = [
    *["the", "cat", "car", "dog", "red", "blue", "green", "can't", "not", "new-york", "東京", "大阪"],
    *["a,b", "[bold]x[/]", "<script>", "=sum", "$a$", "\x1b[31mred"],
    *["cab", "cable", "apple", "pear", "plum"],
]


@pytest.fixture(autouse=True)
def _temporary_cwd(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("QLSETS_HISTORY", str(tmp_path / ".state" / "history"))
    for name in ("NO_COLOR", "FORCE_COLOR", "COLUMNS", "LINES", "QLSETS_DEBUG", "PYTHONIOENCODING"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session", autouse=True)
def _isolate_config_directories(tmp_path_factory):
    """matplotlib, IPython and Jupyter would each write under the user's home."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        for name in ("MPLCONFIGDIR", "IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"):
            monkeypatch.setenv(name, str(tmp_path_factory.mktemp("settings")))
        yield


@pytest.fixture(scope="session")
def tiny_model():
    return qlsets.Embedding(WORDS, np.random.default_rng(1).standard_normal((len(WORDS), 40)))


@pytest.fixture(scope="session")
def tiny_model_path(tiny_model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "tiny.qlm"
    tiny_model.save(path)
    return str(path)


@pytest.fixture(scope="session")
def executable():
    return str(Path(sys.executable).with_name("qlsets"))


class CliResult(NamedTuple):
    status: int
    stdout: str
    stderr: str


@pytest.fixture
def run_cli(capsys, monkeypatch):
    """Runs the command in this process, with pipes for all three streams."""

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin), "ascii"))
        try:
            status = main(arguments)
        except SystemExit as system_exit:
            status = system_exit.code
        return CliResult(status, *capsys.readouterr())

    return run


@pytest.fixture
def train_statement():
    """A statement that trains quickly."""
    Path("corpus.txt").write_text("the cat sat on the mat\nthe dog sat on the log\n" * 20)
    return 'train "corpus.txt" with arch=svd, dim=2, min_count=1'


@pytest.fixture
def run_inputs(capsys):
    """A function that runs inputs in one REPL without a terminal, and returns both output streams."""

    def run(*inputs):
        run.shell.output = Output()
        for text in inputs:
            run.shell.run_input(text)
        return "".join(capsys.readouterr())

    run.shell = Shell(qlsets.Session(), Output())
    return run


class Terminal:
    """A process on a pseudo-terminal, and an emulation of its screen."""

    def __init__(self, program, arguments, columns, environment):
        environment = {**os.environ, "TERM": "xterm-256color", "PYTHONUTF8": "1", **environment}
        self.child = pexpect.spawn(program, list(arguments), env=environment, dimensions=(50, columns))
        self.child.delaybeforesend = None
        self.screen = pyte.Screen(columns, 50)
        self.screen.write_process_input = self.child.send
        self._stream = pyte.ByteStream(self.screen)
        self.raw_output = b""

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display).strip()

    def _read_output(self):
        data = self.child.read_nonblocking(1 << 16, 0.05)
        self.raw_output += data
        self._stream.feed(data)

    def wait_for_output(self, pattern):
        deadline = time.monotonic() + 60
        while not re.search(pattern, self.text, re.MULTILINE):
            assert time.monotonic() < deadline, f"no {pattern!r} in:\n{self.text}"
            try:
                self._read_output()
            except pexpect.TIMEOUT:
                continue
            except pexpect.EOF:
                pytest.fail(f"the process ended with no {pattern!r} in:\n{self.text}")

    def send_keys(self, keys, expected_pattern):
        self.child.send(keys)
        self.wait_for_output(expected_pattern)

    def send_line(self, line, expected_pattern=""):
        """Send `line`, and wait for `expected_pattern` and the next prompt."""
        self.send_keys(line + "\r", f"(?s:{expected_pattern}.*)^qls>$")

    def find_cell(self, text):
        """The first cell of the last occurrence of `text` on the screen."""
        row, line = [(row, line) for row, line in enumerate(self.screen.display) if text in line][-1]
        return self.screen.buffer[row][line.rindex(text)]

    def wait_for_exit(self):
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            try:
                self._read_output()
            except pexpect.TIMEOUT:
                continue
            except pexpect.EOF:
                return self.child.wait()
        pytest.fail(f"the process did not exit:\n{self.text}")


@pytest.fixture
def start_terminal(executable):
    terminals = []

    def start_process(*arguments, program=executable, columns=80, wait_for_prompt=True, **environment):
        terminals.append(Terminal(program, arguments, columns, environment))
        if wait_for_prompt:
            terminals[-1].wait_for_output("^qls>$")
        return terminals[-1]

    yield start_process
    for process in terminals:
        process.child.close(force=True)
