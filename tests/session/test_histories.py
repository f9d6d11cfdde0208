"""After any sequence of operations, a session returns the same results as a new one that replays it."""

import pickle
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from qlsets import QlsError

WORDS = ["red", "blue", "green", "pink", "apple", "pear", "plum", "orange", "cat", "dog", "cow", "hen"]
word_lists = st.lists(st.sampled_from(WORDS), min_size=1, max_size=4, unique=True)
names = st.sampled_from(["A", "B"])
files = st.sampled_from(["a.txt", "b.txt"])
leaves = names | files.map('read("{}")'.format) | word_lists.map(lambda words: f"<{', '.join(words)}>")
sets = st.recursive(
    leaves,
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from("&|-"), inner)
        | st.builds(str.format, st.sampled_from(["~{}", "span({})", "({} @ other)", "({} @ start)"]), inner)
    ),
    max_leaves=3,
)
INITIAL_CODE = 'A = read("a.txt"); B = <cat, orange> & A'
PROBES = ["member(w, {})", "dim({})", "member(w, span({}))"]
FILE_PROBE = 'count(read("a.txt") | read("b.txt"))'


def get_value_or_error(function, *arguments, **bindings):
    try:
        return round(function(*arguments, **bindings), 9)
    except QlsError as error:
        return error.message


def run_probes(session, name):
    return [get_value_or_error(session.eval, probe.format(name), w="orange") for probe in PROBES]


class SessionMachine(RuleBasedStateMachine):
    def __init__(self, create_session, monkeypatch):
        super().__init__()
        monkeypatch.chdir(tempfile.mkdtemp(dir=Path.cwd()))
        Path("a.txt").write_text("red\norange\n")
        Path("b.txt").write_text("cat\ndog\n")
        self.create_session, self.session = create_session, create_session()
        self.statements, self.queries, self.save_count = [], {}, 0
        self.replay_key, self.replay, self.expected_results = None, None, {}
        self.run_and_log(INITIAL_CODE)

    def run_and_log(self, code):
        self.session.eval(code)
        self.statements.append(code)

    def refresh_replay(self):
        """Replay the statements in a new session, unless they and the input files are unchanged."""
        key = *self.statements, Path("a.txt").read_text(), Path("b.txt").read_text()
        if key != self.replay_key:
            self.replay_key, self.replay, self.expected_results = key, self.create_session(), {}
            self.replay.eval("\n".join(self.statements))

    def get_expected_result(self, code, word):
        if (code, word) not in self.expected_results:
            self.expected_results[code, word] = get_value_or_error(self.replay.eval, code, w=word)
        return self.expected_results[code, word]

    @rule(name=names, value=sets)
    def bind_name(self, name, value):
        self.run_and_log(f"{name} = {value}")

    @rule(file=files, words=word_lists)
    def edit_file(self, file, words):
        Path(file).write_text("".join(f"{word:8}\n" for word in words))

    @rule()
    def reset_session(self):
        self.session.reset()
        self.session.add_model("other", self.create_session.other_model)
        self.statements.clear()
        self.run_and_log(INITIAL_CODE)

    @rule(probe=st.sampled_from([*PROBES, FILE_PROBE]), value=sets)
    def compile_query(self, probe, value):
        self.queries[probe.format(value)] = self.session.compile(probe.format(value))

    @rule(code=st.sampled_from(["option angle = 30", "option angle = 85", "use other", "use start"]))
    def change_context(self, code):
        self.run_and_log(code)

    @rule()
    def fail_import(self):
        Path("bad.qls").write_text("A = <hen>; use other; option angle = 1; assert 1 > 2")
        with pytest.raises(QlsError, match="assertion failed"):
            self.session.eval('import "bad.qls"')

    @rule(source=files, destination=files, extra_word=st.sampled_from(WORDS))
    def save_a_list(self, source, destination, extra_word):
        expected = {*Path(source).read_text().split(), extra_word}
        self.run_and_log(f'L = read("{source}") | <{extra_word}>')
        self.session.eval(f'count(L); save L to "{destination}" with existing=replace')
        assert set(Path(destination).read_text().split()) == expected
        # Bindings keep the previous content until the file is edited; a fresh session has no such history.
        with Path(destination).open("a") as file:
            file.write("\n")

    @rule(name=names, value=sets, saves_last_value=st.booleans())
    def save_and_import_a_set(self, name, value, saves_last_value):
        self.save_count += 1
        path, saved_name = f"kept{self.save_count}.qls", f"Kept{self.save_count}"
        expected = run_probes(self.session, value)
        if any(isinstance(result, str) for result in expected):
            return
        self.session.eval(
            f'{value}; save _ to "{path}"' if saves_last_value else f'save ({value}) to "{path}"'
        )
        importer = self.create_session()
        importer.eval("\n".join(code for code in self.statements if code.startswith("use")))
        importer.eval(f'import "{path}"')
        assert run_probes(importer, saved_name) == expected
        assert importer.state.context.options.angle is None
        self.run_and_log(f'import "{path}"; {name} = {saved_name}')

    @invariant()
    def check_against_replay(self):
        self.refresh_replay()
        for code, query in self.queries.items():
            assert get_value_or_error(query, w="plum") == self.get_expected_result(code, "plum")
        for code in [*(probe.format(name) for name in "AB" for probe in PROBES), FILE_PROBE]:
            actual = get_value_or_error(self.session.eval, code, w="orange")
            assert actual == self.get_expected_result(code, "orange")

    @rule()
    def pickle_session(self):
        unpickled_session = pickle.loads(pickle.dumps(self.session))
        assert run_probes(unpickled_session, "A & B") == run_probes(self.session, "A & B")
        assert unpickled_session.eval(FILE_PROBE) == self.session.eval(FILE_PROBE)


@pytest.mark.filterwarnings("ignore::qlsets.QlsWarning")
def test_any_history(create_session, monkeypatch):
    machine_settings = settings(max_examples=25, stateful_step_count=20)
    run_state_machine_as_test(lambda: SessionMachine(create_session, monkeypatch), settings=machine_settings)
