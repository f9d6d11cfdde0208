import re
import shutil
from pathlib import Path

import pytest
from qlsets.repl.display.output import Output
from qlsets.repl.shell.commands import COMMANDS, complete_input
from qlsets.repl.shell.help_topics import FIRST_STEPS, TOPICS
from qlsets.repl.shell.loop import Shell

import qlsets
from qlsets.language.builtins.catalog import load_functions

DATA_DIRECTORY = Path(__file__).parents[2] / "examples" / "data"
EXAMPLES_BY_SUBJECT = {
    "": FIRST_STEPS,
    **{name: topic.examples for name, topic in TOPICS.items()},
    **{name: [function.example for function in overloads] for name, overloads in load_functions().items()},
}


@pytest.mark.parametrize("subject", EXAMPLES_BY_SUBJECT)
def test_the_examples_in_help_run(run_inputs, subject):
    shutil.copytree(DATA_DIRECTORY, "data")
    page = run_inputs(f":help {subject}")
    for example in EXAMPLES_BY_SUBJECT[subject]:
        assert example in page
        assert not re.search("^error:", run_inputs(example), re.MULTILINE)
    assert int(re.match(r"wrote (\d+)", run_inputs(":save all.qls"))[1]) >= len(EXAMPLES_BY_SUBJECT[subject])


def test_help_lists_all_functions_topics_and_commands(run_inputs):
    assert {*load_functions(), *TOPICS, *(f":{name}" for name in COMMANDS)} <= set(
        run_inputs(":help").split()
    )
    assert all(f"{name}(" in run_inputs(":help functions") for name in load_functions())
    assert "epochs=5" in run_inputs(":help train")
    assert "Ctrl-R" in run_inputs(":help keys")
    assert "as a script" in run_inputs(":help :save")


@pytest.mark.parametrize("text", ["help dim", "help(dim)", "?dim", "dim?", ":h dim", ":help dim()"])
def test_help_synonyms(run_inputs, text):
    assert run_inputs(text) == run_inputs(":help dim")


@pytest.mark.parametrize("text", ["exit", "quit", "exit()", ":quit", ":q", "1\n:quit\nassert 1 < 0"])
def test_quit_synonyms(run_inputs, text):
    assert "error" not in run_inputs(text)
    assert run_inputs.shell.is_finished


def test_command_words_are_usable_as_words_and_names(run_inputs):
    assert run_inputs("help") == run_inputs(":help")
    assert run_inputs("exit = 3", "exit", "cos(help, help)") == "3\n1\n"
    assert not run_inputs.shell.is_finished


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (":var", "did you mean :vars?"),
        (":load x", "omit the colon"),
        (":help membr", "did you mean member?"),
        (":reset now", "takes no argument"),
        (":save", ":save session.qls"),
        (':save Color to "a.csv"', 'save Color to "a.csv"'),
        (":save a.qls", "nothing to save"),
        ("what is a cat?", "see :help"),
        ("print(Color)", ":help lists the functions"),
        ("member", "see also :help member"),
        ("models", "the command is :models"),
        ("Pet = <cat, dgoxq>", "the current model lacks dgoxq"),
        ("Pet = <cat dog qqqz>", "separate words with commas"),
        ("Pet = <cat dog horse>; words(Pet)", "separate words with commas"),
    ],
)
def test_common_mistakes_get_a_hint(run_inputs, text, expected):
    assert expected in run_inputs(text)


def test_an_error_names_its_input_only_if_that_was_an_earlier_one(run_inputs):
    assert "-->" not in run_inputs("dim(3)")
    assert "--> <input 2>:1:6" in run_inputs("A = <xqzzy>", "dim(A)")


def test_vars_models_and_reset(run_inputs, tiny_model_path):
    assert "now using" in run_inputs(
        "Pet = <cat,\n dog>", "def f(x) = x", f'load "{tiny_model_path}" as tiny'
    )
    assert run_inputs(":vars").endswith("# yours\nPet = <cat, dog>\ndef f(x) = x\n")
    assert re.search(r"^\* +tiny +23 words, 40 dimensions", run_inputs(":models"), re.MULTILINE)
    run_inputs(":reset")
    assert "Pet" not in run_inputs(":vars")
    assert "tiny" not in run_inputs(":models")
    assert "nothing to save" in run_inputs(":save a.qls")


@pytest.mark.parametrize("text", [":quit", ":reset", "use default", 'load "tiny.qlm"'])
def test_the_repl_asks_before_it_drops_an_unsaved_model(run_inputs, train_statement, tiny_model, text):
    tiny_model.save("tiny.qlm")
    answers = [True, False]
    run_inputs.shell.ask_confirmation = lambda _: answers.pop()
    assert "canceled" in run_inputs(train_statement, text)
    assert "corpus.txt (not saved)" in run_inputs(":models")
    assert not run_inputs.shell.is_finished
    run_inputs(text)
    assert run_inputs.shell.is_finished or "corpus.txt" not in run_inputs(":models")


def test_the_repl_does_not_ask_about_a_model_that_is_named_or_saved(run_inputs, train_statement):
    run_inputs.shell.ask_confirmation = pytest.fail
    run_inputs(train_statement.replace(" with", " as m with"), "use default", 'save model m to "m.qlm"')
    run_inputs(train_statement, 'save model to "n.qlm"; use m', ":quit")
    assert run_inputs.shell.is_finished


def test_a_dictionary_is_read_as_it_is_bound_and_its_categories_complete(run_inputs):
    Path("d.dic").write_text("%\n1\tfear\n2\tjoy\n%\npanic*\t1\nglad\t2\n")
    assert run_inputs('D = dictionary("d.dic")') == "its categories are fear, joy\n"
    run_inputs("option angle = 10")
    assert complete_input(run_inputs.shell.session.state, "count(D.f") == [("fear", 1, "1 word")]
    assert "no such file" in run_inputs('D = dictionary("absent.dic")')


def test_time_command(run_inputs):
    assert re.fullmatch(r"2\ntook [\d.]+ m?s\n", run_inputs(":time 1 +\n1"))
    assert [run_inputs(text).count("took") for text in ("1", ":time", "1", ":time", "1")] == [0, 0, 1, 0, 0]


def test_a_set_may_hold_a_line_that_looks_like_a_command(run_inputs):
    assert run_inputs("count(<a\n:quit\nb>)") == "3\n"


def test_save_keeps_exactly_what_succeeded(run_inputs, run_cli):
    Path("lib.qls").write_text("y = 1; 10; 20")
    Path("bad.qls").write_text("y = 2; assert y < 0")
    run_inputs(
        "x = 1  # one",
        "x = 5; dim(3)",
        'import "lib.qls"; x = x + 1; assert x < 0; x = 100',
        'x = x * 3\nimport "bad.qls"\nx = 100',
        ":vars",
        "x + y",
        "_ * 2",
        ":save s.qls",
    )
    assert Path("s.qls").read_text() == 'x = 1  # one\nimport "lib.qls"; x = x + 1\nx = x * 3\nx + y\n_ * 2\n'
    assert run_cli("s.qls") == (0, "10\n20\n7\n14\n", "")


def test_a_statement_that_fails_during_display_is_rolled_back(run_inputs):
    Path("docs.txt").write_bytes(b"the cat\n" * 300 + b"x" * 100_000 + b"\n\xff\n")
    assert "error" in run_inputs("7", 'score("docs.txt", Animal)')
    assert run_inputs("_") == "7\n"
    assert "wrote 2 statements" in run_inputs(":save a.qls")


def test_save_never_replaces_a_file(run_inputs):
    Path("mine.qls").write_text("precious")
    assert "exists already" in run_inputs("1", ":save mine.qls")
    assert Path("mine.qls").read_text() == "precious"
    assert "cannot write" in run_inputs(":save absent/a.qls")


def test_a_saved_session_replays_from_another_directory(run_inputs, run_cli, tiny_model_path):
    shutil.copy(tiny_model_path, "tiny.qlm")
    Path("elsewhere").mkdir()
    Path("cat").touch()
    run_inputs.shell = Shell(qlsets.Session("tiny.qlm"), Output())
    run_inputs('save <cat, dog> to "pets.txt"', 'p = "pets.txt"; w = "cat"')
    expected_output = run_inputs(
        'count(read("pets.txt") | read(p))', 'cos(w, "dog") @ start', 'count(text("pets.txt"))'
    )
    run_inputs(':save "elsewhere/s.qls"')
    script = Path("elsewhere/s.qls").read_text()
    assert 'save <cat, dog> to "../pets.txt" with existing=keep' in script
    assert 'text("pets.txt")' in script
    status, stdout, stderr = run_cli("elsewhere/s.qls")
    assert (status, stdout) == (0, expected_output)
    assert stderr.startswith("warning: skipped saving")
