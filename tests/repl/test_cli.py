import csv
import io
import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from qlsets.repl.display import output
from qlsets.repl.display.output import Output

import qlsets
from qlsets.core.progress import Progress, report_progress


def test_code_a_file_and_a_pipe_give_the_same_output(run_cli):
    Path("a.qls").write_text("x = 6\nx * 7\n")
    assert run_cli("-e", "x = 6", "-e", "x * 7") == (0, "42\n", "")
    assert run_cli("a.qls") == (0, "42\n", "")
    assert run_cli(stdin=b"x = 6; x * 7") == run_cli("-", stdin=b"6 * 7") == (0, "42\n", "")


def test_only_expressions_and_explain_print(run_cli, tiny_model_path):
    code = (
        f'load "{tiny_model_path}" as m; use m; A = <cat>; option angle = 0; assert 1 < 2; save A to "a.txt"'
    )
    assert run_cli("-e", code) == (0, "", "")


def test_standard_input_is_utf_8_in_any_locale(run_cli):
    assert run_cli(stdin='\ufeff"東京"\r\n1 +\r\n2\r\n'.encode()) == (0, "東京\n3\n", "")
    status, stdout, stderr = run_cli(stdin='1\n"café"'.encode("cp1252"))
    assert (status, stdout) == (1, "")
    assert stderr.startswith("error: standard input is not UTF-8")


@pytest.mark.parametrize(
    "arguments",
    [
        ["--nonsense"],
        ["-f", "xml", "-e", "1"],
        ["a.qls", "-e", "1"],
        ["a.qls", "cat"],
        ["-e"],
        ["-i", "--check", "-e", "1"],
    ],
)
def test_invalid_usage_exits_with_status_2(run_cli, arguments):
    status, stdout, stderr = run_cli(*arguments)
    assert (status, stdout) == (2, "")
    assert "usage: qlsets" in stderr


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["absent.qls"], "no such file: absent.qls"),
        (["dim(Color)"], "qlsets -e CODE"),
        (["glove.bin"], "qlsets -m glove.bin"),
        (["-m", "absent.bin", "-e", "1"], "absent.bin"),
        (["-m", "", "-e", "1"], "not a path"),
        (["-e", "1", "-e", "dim(Colr)"], "<-e>:1:5"),
        (["-e", "assert 1 > 2"], "the left side is 1"),
    ],
)
def test_errors_go_to_standard_error_before_anything_runs(run_cli, arguments, expected):
    status, stdout, stderr = run_cli(*arguments)
    assert (status, stdout) == (1, "")
    assert expected in stderr


def test_check_runs_nothing(run_cli):
    assert run_cli("--check", "-e", 'save Color to "a.txt"; cos(xqzzy, cat)') == (0, "", "")
    assert not Path("a.txt").exists()
    assert run_cli("--check", "-e", "dim(3)").status == 1


def test_check_finds_missing_inputs_and_existing_outputs(run_cli):
    Path("a.txt").touch()
    assert "no such file" in run_cli("--check", "-e", 'read("absent.txt")').stderr
    assert "exists already" in run_cli("--check", "-e", 'save Color to "a.txt"').stderr


def test_arguments_are_data(run_cli, tiny_model_path):
    Path("s.qls").write_text(
        "count(words(<cat, dog>, n, own=own, among=<cat, dog, car>)); cos(word, cat); id"
    )
    arguments = ["word=cat", "n=2", "-m", tiny_model_path, "own=true", "id=007"]
    assert run_cli("s.qls", *arguments) == (0, "2\n1\n007\n", "")
    text = """x"; save Color to 'a.txt' #=\n"""
    assert json.loads(run_cli("-f", "json", "-e", "text", f"text={text}").stdout) == text
    assert run_cli("x=-1.5", stdin=b"x * 2").stdout == "-3\n"
    assert "does not use wrod" in run_cli("-e", "word", "wrod=cat").stderr


def test_arguments_stay_bound_and_are_part_of_a_saved_session(run_cli):
    assert run_cli("-i", "n=6", "w=cat", stdin=b"n * 7\n:save s.qls\n").stdout == "42\n"
    assert Path("s.qls").read_text() == 'n = 6\nw = "cat"\nn * 7\n'


def test_standard_input_holds_either_statements_or_data(run_cli, executable):
    assert "already in use" in run_cli(stdin=b'count(read("-"))').stderr
    assert "already in use" in run_cli("-i", stdin=b'score("-", Color)\n').stderr
    code = 'L = read("-"); count(L); option angle = 10; count(L)'
    process = subprocess.run([executable, "-e", code], input=b"red\nblue\n", capture_output=True)
    assert (process.stdout, process.stderr) == (b"2\n2\n", b"")


def test_a_failed_script_writes_a_recovery_model(run_cli, train_statement):
    assert run_cli("-e", train_statement).status == 0
    assert not list(Path().glob("*.qlm"))
    status, _, stderr = run_cli("-e", f'{train_statement}; cos(cat, xqzzy); save model to "m.qlm"')
    assert status == 1
    assert "cat" in qlsets.load(stderr.strip().rpartition("it is kept in ")[2])


def test_a_piped_repl_writes_a_recovery_model(run_cli, train_statement):
    assert "unsaved-model-1.qlm" in run_cli("-i", "-e", train_statement, stdin=b"1\n").stderr


def test_interactive_mode_keeps_completed_statements_and_continues(run_cli):
    status, stdout, stderr = run_cli(
        "-i", "-e", "x = 6; assert x < 0", stdin=b"x *\n7\nnope(\n)\nx\n:quit\n1\n"
    )
    assert (status, stdout) == (0, "42\n6\n")
    assert stderr.count("error:") == 2


def test_warnings_go_to_standard_error(run_cli, tiny_model_path):
    status, stdout, stderr = run_cli("-m", tiny_model_path, "-e", "count(<cat>); dim(text('cat dog qqq'))")
    assert (status, stdout) == (0, "1\n2\n")
    assert stderr.startswith("warning: skipped 1 unknown word")


def test_json_is_one_line_for_each_value_at_full_precision(run_cli, tiny_model, tiny_model_path):
    code = "cos(cat, dog); 1 < 2; nearest(cat, 2); ~<cat>; <東京>; cat; nearest(cat, 2).word; explain 1 + 1"
    lines = run_cli(
        "-m", tiny_model_path, "-f", "json", "-e", code + "; plot(<cat>, <dog>, words=<cat>)"
    ).stdout.splitlines()
    cosine, boolean, table, complement, words, vector, column, tree, plot = map(json.loads, lines)
    session = qlsets.Session(tiny_model)
    assert cosine == session.eval("cos(cat, dog)")
    assert boolean is True
    assert table == list(session.eval("nearest(cat, 2)"))
    assert (complement, words) == (
        {"dim": 39, "words": []},
        {"dim": 1, "words": ["東京"]},
    )
    assert vector == session.eval("cat").tolist()
    assert column == [row["word"] for row in table]
    assert tree["summary"] == "2"
    assert plot == [{"word": "cat", "x": 1, "y": pytest.approx(session.eval("cat in <dog>"))}]


@pytest.mark.parametrize(
    ("code", "rows"),
    [
        ("1 / 3", [["value"], [repr(1 / 3)]]),
        ("0 - 2", [["value"], ["-2"]]),
        ("1 < 2", [["value"], ["true"]]),
        ('"=1+1, or so"', [["value"], ["'=1+1, or so"]]),
        ('<"a,b", =sum>', [["word"], ["a,b"], ["'=sum"]]),
        ("~<cat>", [["dim"], ["39"]]),
        ("member(<=sum>, <cat>).word", [["word"], ["'=sum"]]),
        ("explain 1 + 1", [["depth", "text", "dim", "summary"], ["0", "1 + 1", "", "2"]]),
    ],
)
def test_every_value_is_real_csv_that_a_spreadsheet_will_not_run(run_cli, tiny_model_path, code, rows):
    assert (
        list(csv.reader(io.StringIO(run_cli("-m", tiny_model_path, "-f", "csv", "-e", code).stdout))) == rows
    )


def test_an_internal_error_shows_a_traceback_only_in_debug_mode(run_cli, monkeypatch):
    monkeypatch.setattr(qlsets.Session, "__init__", lambda *_: 1 / 0)
    status, _, stderr = run_cli("-e", "1")
    assert status == 1
    assert "internal error: ZeroDivisionError" in stderr
    assert "Traceback" not in stderr
    monkeypatch.setenv("QLSETS_DEBUG", "1")
    assert "Traceback" in run_cli("-e", "1").stderr


def test_a_log_gets_periodic_progress_lines(capsys, monkeypatch):
    clock = iter(range(100))
    monkeypatch.setattr(output, "monotonic", lambda: next(clock))
    with Output().capture_diagnostics():
        for done in range(21):
            report_progress(Progress("training", done, 20, "words"))
    assert capsys.readouterr() == ("", "training: 10% words\ntraining: 60% words\n")


def start_process(executable, *arguments, **options):
    return subprocess.Popen(
        [executable, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options
    )


@pytest.mark.parametrize("output_format", ["table", "csv"])
def test_a_closed_pipe_is_silent(executable, output_format):
    with start_process(executable, "-f", output_format, "-e", "nearest(cat, 20000)") as process:
        assert process.stdout.readline().startswith(b"word")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_an_interrupt_is_status_130(executable):
    with start_process(executable, "-e", "nearest(cat, 20000)") as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert (process.communicate()[1], process.returncode) == (b"", 130)


def test_sigterm_writes_a_recovery_model(executable, train_statement):
    with start_process(executable, "-e", f"{train_statement} \n nearest(cat, 20000) @ default") as process:
        process.stdout.readline()
        process.terminate()
        assert b"unsaved-model-1.qlm" in process.communicate()[1]
    assert process.returncode == 143


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_an_error(executable):
    with Path("/dev/full").open("wb") as full:
        process = subprocess.run([executable, "-e", "1"], stdout=full, stderr=subprocess.PIPE)
    assert (process.returncode, process.stderr) == (1, b"error: No space left on device\n")


def test_a_pipe_gets_utf_8_in_any_locale(executable, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    with start_process(executable, "-f", "json", "-e", '"東京"') as process:
        assert process.communicate() == ('"東京"\n'.encode(), b"")


def test_a_simple_query_imports_nothing_that_it_does_not_need():
    code = "import sys, qlsets.repl.cli as c; c.main(['-e', 'member(orange, Color)']); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()
    assert "qlsets.session" in modules
    slow_modules = {"rich", "prompt_toolkit", "plotille", "matplotlib", "IPython", "numba", "pyarrow"}
    assert not slow_modules & set(modules)
