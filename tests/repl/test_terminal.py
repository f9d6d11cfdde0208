"""The real REPL, driven through a pseudo-terminal."""

import os
import re
import signal
import stat
from pathlib import Path

CTRL_C, CTRL_D, CTRL_R, UP = "\x03", "\x04", "\x12", "\x1b[A"
COLOR_ESCAPE = rb"\x1b\[(\d+;)*(3[0-8]|4[0-8]|9[0-7])(;\d+)*m"


def test_a_first_session(start_terminal):
    repl = start_terminal()
    assert "bundled" in repl.text
    query = re.search("Try (.*) or :help", repl.text)[1]
    repl.send_line(query, "a set of 2 lists.*━━")
    repl.send_line("member(orange, Color)", r"^0\.\d{4}  ━+╸?─*$")
    repl.send_line("member(cat, Animl)", r"\^{5}\nhint: did you mean Animal\?")
    repl.child.send("exit\r")
    assert repl.wait_for_exit() == 0


def test_the_prompt_does_not_wait_for_the_model(start_terminal):
    Path("broken.bin").write_bytes(b"this is no model")
    repl = start_terminal("-m", "broken.bin")
    assert "with broken.bin" in repl.text
    repl.send_keys("mem", r"member\(v, A\)")
    repl.send_keys(CTRL_C, "^qls>$")
    repl.send_line("20 + 22", "^42$")
    assert "error" not in repl.text
    repl.send_line("cos(cat, dog)", "error:")


def test_highlighting_follows_the_grammar(start_terminal):
    repl = start_terminal()
    repl.send_keys('train - car; train "a" # note', "note")
    assert repl.find_cell("train -").fg == repl.find_cell("car").fg == "green"
    assert repl.find_cell('train "').fg == "magenta"
    assert repl.find_cell('"a"').fg == "brown"


def test_incomplete_input_continues_on_the_next_line(start_terminal):
    repl = start_terminal()
    repl.send_keys("count(<cat,\r", r"^\.\.\.>$(?s:.*)this set is never closed")
    repl.send_line("dog>) +\r40", "^42$")
    repl.send_line("dim(\r\r", "error: this parenthesis is never closed")


def test_a_pasted_script_works_with_and_without_brackets(start_terminal):
    script = "# pets\rPet = <cat,\r\r  dog>\r\r:time off\rcount(Pet) * {}\r"
    repl = start_terminal()
    repl.send_line("\x1b[200~" + script.format(100) + "\x1b[201~", "timing is off\n200$")
    repl.send_keys(script.format(300), "^600$")
    assert "error" not in repl.text


def test_tab_completes_and_the_signature_is_shown(start_terminal):
    repl = start_terminal()
    repl.send_keys("jacc", r"jaccard\(A, B\)")
    repl.send_keys("\t", r"^qls> jaccard\($(?s:.*)^jaccard\(A, B\)  dim")
    repl.send_keys("Vehi", "Vehicle +a word list")
    repl.send_keys("\t", r"^qls> jaccard\(Vehicle$")
    repl.send_line(", Vehicle)", "^1  ━")


def test_history_is_private_persistent_and_searchable(start_terminal):
    first_repl = start_terminal()
    first_repl.send_line("count(<cat,\rdog>) + 100", "^102$")
    first_repl.send_line("7 * 11", "^77$")
    first_repl.child.send(CTRL_D)
    assert first_repl.wait_for_exit() == 0
    assert stat.S_IMODE(Path(os.environ["QLSETS_HISTORY"]).stat().st_mode) == 0o600
    second_repl = start_terminal()
    second_repl.send_keys("7", r"7 \* 11")
    second_repl.send_keys("\x7f" + UP, r"7 \* 11")
    second_repl.send_line("", "^77$")
    second_repl.send_keys(CTRL_R + "dog", r"dog>\) \+ 100")
    second_repl.send_line("\r", "^102$")


def test_an_unwritable_history_file_is_ignored(start_terminal):
    Path("file").touch()
    start_terminal(QLSETS_HISTORY="file/history").send_line("6 * 7", "^42$")


def test_ctrl_c_discards_a_line_and_interrupts_a_computation(start_terminal):
    # Far more text than can be scored before the key arrives.
    Path("docs").mkdir()
    Path("long.txt").write_text("the cat and the dog\n" * 500_000)
    for number in range(200):
        Path(f"docs/{number}.txt").hardlink_to("long.txt")
    repl = start_terminal()
    repl.send_line("x = 41")
    repl.send_keys("x = (0", r"x = \(0")
    repl.send_keys(CTRL_C, "^qls>$")
    repl.send_keys('save score("docs", Animal) to "out.csv"\r', r"━.* \d+%")
    repl.send_keys(CTRL_C, "interrupted\n(?s:.*)^qls>$")
    repl.send_line("x + 1", "^42$")
    assert "%" not in repl.text
    assert not repl.screen.cursor.hidden
    assert not list(Path().glob("*out.csv*"))


def test_exiting_with_an_unsaved_model_needs_confirmation(start_terminal, train_statement):
    repl = start_terminal()
    repl.send_line(train_statement, "now using")
    repl.send_keys(CTRL_D, r"without saving\? \[y/N\]$")
    repl.send_line("", "canceled")
    repl.send_keys(CTRL_D, r"(?s)y/N.*y/N\]")
    repl.child.send("y\r")
    assert repl.wait_for_exit() == 0
    assert not list(Path().glob("*.qlm"))


def test_sighup_writes_a_recovery_model(start_terminal, train_statement):
    repl = start_terminal()
    repl.send_line(train_statement, "now using")
    repl.child.kill(signal.SIGHUP)
    assert repl.wait_for_exit() == 129
    assert Path("unsaved-model-1.qlm").exists()


def test_no_color(start_terminal):
    repl = start_terminal(NO_COLOR="1")
    repl.send_line("words(Color, 2); dim(3)", "error")
    repl.send_line("words(Color, 2)", "━")
    assert not re.search(COLOR_ESCAPE, repl.raw_output)
    colored_process = start_terminal("-e", "words(Color, 2)", wait_for_prompt=False)
    assert colored_process.wait_for_exit() == 0
    assert re.search(COLOR_ESCAPE, colored_process.raw_output)


def test_a_narrow_terminal(start_terminal):
    repl = start_terminal(columns=30)
    repl.send_line("words(Color, 1)", r"^word +member +percentile\n\w+ +0\.\d{4} +[01]\.\d{4}$")


def test_a_terminal_without_unicode(start_terminal, tiny_model_path):
    process = start_terminal(
        "-m", tiny_model_path, "-e", "member(<東京>, <東京>)", wait_for_prompt=False, PYTHONIOENCODING="ascii"
    )
    assert process.wait_for_exit() == 0
    assert re.search(r"\\u6771\\u4eac +1\.0000  =+", process.text)


def test_escapes_in_data_do_not_reach_the_terminal(start_terminal, tiny_model_path):
    for output_format in ("table", "csv", "json"):
        process = start_terminal(
            "-m", tiny_model_path, "-f", output_format, "-e", "nearest(cat, 99)", wait_for_prompt=False
        )
        assert process.wait_for_exit() == 0
        assert b"\x1b[31mred" not in process.raw_output
        assert "[31mred" in process.text
        assert "[bold]x[/]" in process.text


def test_interactive_mode_after_a_piped_script(start_terminal, executable):
    repl = start_terminal("-c", f"echo 'x = 6' | '{executable}' -i -", program="sh")
    repl.send_line("x * 7", "^42$")
