import io
import pickle
import sys
from copy import deepcopy
from pathlib import Path

import pandas as pd
import pytest

import qlsets
from qlsets import QlsError

UNPICKLE_PROGRAM = """
import pickle, sys
from pathlib import Path
session, query, both, pets, table = pickle.loads(Path(sys.argv[1]).read_bytes())
print([
    session.eval("f(orange) + _ + dim(Both) + (cos(v, cat) @ other)"),
    query(w="plum"),
    both.member("orange"),
    session.eval("member(orange, S)", S=both & pets),
    pets.words,
    list(table.rows()),
])
"""


def test_pickles_are_small_and_work_in_another_process_and_directory(run_python, create_session, capsys):
    create_session.other_model.save("other.qlm")
    Path("pets.txt").write_text("cat\ndog\n")
    Path("elsewhere").mkdir()
    session = qlsets.Session(progress=lambda _: None)
    session.add_model("other", "other.qlm")
    session.eval("v = x; option angle = 80", x=create_session.other_model["dog"])
    session.eval('Both = Color & Fruit; Pets = read("pets.txt"); def f(w) = member(w, Both | Pets); f(lime)')
    values = [session.compile(code)() for code in ("Both", "Pets", "words(Both, 3)")]
    path = Path("all.pickle").absolute()
    path.write_bytes(pickle.dumps((session, session.compile("f(w)"), *values)))
    assert path.stat().st_size < 10_000
    intersection, pets, table = values
    expected = [
        session.eval("f(orange) + _ + dim(Both) + (cos(v, cat) @ other)"),
        session.eval("f(plum)"),
        intersection.member("orange"),
        session.eval("member(orange, S)", S=intersection & pets),
        pets.words,
        list(table.rows()),
    ]
    assert run_python(UNPICKLE_PROGRAM, path, cwd="elsewhere") == f"{expected}\n"


def test_a_copy_preserves_shadowed_bindings_and_is_independent(session):
    session.eval("A = <red>; B = A | Color; A = <cat, dog>; Color = <>; 5; n = _; use other")
    copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(session))))
    assert copy.eval("count(A) + 10 * count(B) + 100 * count(Color) + 1000 * n") == 5072
    assert copy.eval("cos(cat, dog)") == session.eval("cos(cat, dog)")
    copy.reset()
    assert "A" in session and "A" not in copy
    assert copy.eval("cos(cat, dog)") == session.eval("cos(cat, dog) @ start")


def test_long_chains_pickle(session):
    session.eval("n = 0\n" + "n = n + 1\n" * 2000 + "m = n" + " + 1" * 2000)
    assert pickle.loads(pickle.dumps(session))["m"] == 4000


def test_a_query_takes_only_the_names_that_it_uses():
    session = qlsets.Session()
    session.eval("Large = words; Small = <cat>", words=[f"word{number}" for number in range(10_000)])
    payload = pickle.dumps(session.compile("member(w, Small)"))
    assert len(payload) < 2000
    assert pickle.loads(payload)(w="cat") == 1


def test_an_error_round_trips_through_pickle(session):
    for code in ("dim(Colr)", "cos(xq, cat)", "f(1)", "1 +", "1 1"):
        with pytest.raises(QlsError) as exception_info:
            session.eval(code)
        assert str(pickle.loads(pickle.dumps(exception_info.value))) == str(exception_info.value)


WORKER_PROGRAM = """
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
import qlsets

session = qlsets.Session()
session.eval('T = table("-"); def count_rows(x) = count(table("-"))')
with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
    print(pool.submit(session.eval, "count(T)").exception().message)
    print(session.eval("count(T)"), pool.submit(session.eval, "count(T)").result())
    print(pool.submit(session.compile("count_rows(0)")).result())
"""


def test_a_worker_gets_the_standard_input_that_the_session_read(run_python):
    assert (
        run_python(WORKER_PROGRAM, input="a,b\n1,2\n3,4\n")
        == "a worker process has no standard input\n2 2\n2\n"
    )


def test_a_query_omits_standard_input_that_it_does_not_read(session, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a,b\nsecret,2\n")))
    session.eval('T = table("-"); count(T); Pets = <cat>')
    assert b"secret" not in pickle.dumps(session.compile("count(Pets)"))
    assert b"secret" in pickle.dumps(session.compile("count(T)"))


def test_a_query_omits_unrelated_source_text(session):
    session.eval(
        """# secret
        count = <secret>; Pets = <cat,  # secret
            "dog">; word = <secret>; Hash = <"#">; n = <secret>
        def size(x) = (count(x)  # secret
            # secret
            + 1)  # secret
        count(<secret>); 10  # secret"""
    )
    payload = pickle.dumps(
        session.compile("# secret\nsize(Pets | Hash) + count(nearest(cat, n=2).word) + _  # secret")
    )
    assert b"secret" not in payload
    assert pickle.loads(payload)() == 16


def test_an_error_keeps_its_line_and_column_in_a_pickled_session(session):
    session.eval("A = <secret>  # secret\n\nA = 1; A = 2; B = (1 +  # secret\n  1 / (A - 2))")
    payload, messages = pickle.dumps(session), []
    assert b"secret" not in payload
    for candidate in (session, pickle.loads(payload)):
        with pytest.raises(QlsError, match="<input>:4:3") as exception_info:
            candidate.eval("B")
        messages.append(str(exception_info.value))
    assert messages[0] == messages[1]


def test_a_pickle_omits_the_pandas_index_and_unselected_columns(session):
    frame = pd.DataFrame({"text": ["red"], "note": ["secret"]}, index=["secret"])
    values = [
        session.eval("table(T.text)", T=frame),
        session.eval("score(texts, <red>)", texts=frame["text"]),
        session.eval("words", words=frame["text"]),
    ]
    session.eval("T.text", T=frame)
    assert b"secret" not in pickle.dumps([values, session])
    assert list(pickle.loads(pickle.dumps(values[0]))) == [{"text": "red"}]
    assert list(deepcopy(values[0]).to_pandas().index) == ["secret"]
