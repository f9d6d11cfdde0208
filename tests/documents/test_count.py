import gzip
import json
import re
from collections import Counter
from fnmatch import fnmatchcase
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qlsets
from qlsets import QlsWarning
from qlsets.lexicons.dictionary import Dictionary


@pytest.mark.parametrize(
    ("text", "words", "expected"),
    [
        ("Zorb, zorb; zorbs and\nnone\n!", ["zorb"], [0.5, 0, None]),
        ("an interest rate rise\nrate of interest\nrate", ["interest rate"], [0.5, 0, 0]),
        (
            "no interest. Rate it\nSt. Louis\nyes, we can",
            ["interest rate", "St. Louis", "yes, we"],
            [0, 1, 2 / 3],
        ),
        ("a b c d", ["a b", "b c", "b"], [0.75]),
        ("a b a b c", ["a b c"], [0.6]),
        ("New York\nnew_york\nnew-york", ["new_york"], [1, 1, 1]),
        ("cafe\u0301 STRASSE don’t x", ["café", "straße", "don't"], [0.75]),
        ("C++, c and c#\n#MeToo metoo\ngood :)", ["c++", "#metoo", ":)"], [0.25, 0.5, 0.5]),
        ("China's bank\nl’argent\nwon't", ["china", "argent", "won"], [0.5, 1, 0]),
        ("Abandoned abandon band x\nkiss :*", ["abandon*", "abandon", ":*"], [0.5, 0.5]),
        ("giving up\ngives upward\nfed upon", ["giv* up", "fed up*"], [1, 0, 1]),
        ("women voted\nwoman\nwomn\nwomens", ["wom?n"], [0.5, 1, 0, 0]),
        ("Xenophobia's phobia phobias x", ["*phobia"], [0.5]),
        ("Klimaschutzgesetz schütz", ["*schutz*"], [0.5]),
        ("not very good\nnot good\nnot. so good", ["not * good"], [1, 0, 0]),
        ("anti-war anti tax\nfair-minded fairy x", ["anti-w?r", "fair-*"], [0.5, 0.25]),
        ("#MeToo's #menu me x", ["#me*"], [0.5]),
        ("经济 发展", ["经*"], [0.5]),
        ("#经济发展#", ["经济"], [0.5]),
        ("f*** fine", ["f***"], [0.5]),
        ("isn't good\nit's not good\nis good", ["not good"], [1, 2 / 3, 0]),
        ("I don’t like\nwon't go\ncan't like", ["do not like", "will not go"], [2 / 3, 1, 0]),
        ("isn't not", ["not"], [0.5]),
        ("late 😡😡🤬\n👍🏽 🇫🇷\n👨‍👩‍👧", ["😡", "👍", "👨‍👩‍👧"], [0.5, 0.5, 1]),
        ("pay $5 now!", ["$", "!"], [0.4]),
    ],
)
def test_covered_token_fractions(session, text, words, expected):
    assert session.eval("score(x, L, method=count)", x=text.split("\n"), L=words)["L"] == expected


def test_case_distinguishes_an_acronym_from_a_pronoun(session):
    bindings = {"D": {"usa": ["US", "Americ*"]}, "x": ["they told us", "the US's", "america America"]}
    assert session.eval("score(x, D)", **bindings)["usa"] == [1 / 3, 0.5, 1]
    assert session.eval("score(x, D, case=true)", **bindings)["usa"] == [0, 0.5, 0.5]


def test_a_parent_category_includes_its_children(session):
    bindings = {"D": {"a": ["x"], "a.b": ["y", "x"], "c.d.e": ["z"]}, "texts": ["x y z w"]}
    assert next(iter(session.eval("score(texts, D, D.c)", **bindings).rows()))[3:] == (0.5, 0.5, 0.25, 0.25)


SYMBOL_ENTRIES = st.lists(
    st.sampled_from(
        [
            "go",
            "go on",
            "on go",
            "go?",
            "*o",
            "g*",
            "go.",
            "go-*",
            "no-*",
            "on.",
            "go!",
            "!",
            "$",
            ":)",
            ">:(",
            "#go",
            "😡",
        ]
    ),
    min_size=1,
    max_size=3,
)
FRAGMENTS = st.sampled_from(["go", "go", "on", "no", ":)", ">:(", *"   .-!$#😡_(5"])


@given(
    st.lists(st.lists(FRAGMENTS, max_size=6).map("".join), min_size=5),
    SYMBOL_ENTRIES,
    SYMBOL_ENTRIES,
    st.booleans(),
)
def test_a_score_does_not_depend_on_the_other_lists(topics, texts, entries, other_entries, negation):
    session = qlsets.Session(model=topics)
    bindings = {"x": texts, "A": entries, "B": other_entries, "n": negation}
    expected = session.eval("score(x, A, method=count, negation=n)", **bindings)
    assert session.eval("score(x, B, A, method=count, negation=n)", **bindings)["A"] == expected["A"]


def test_common_emoticons_are_tokens_in_every_count(session):
    for query in ("<good>", '<good>, <":)">', '<good>, <"!">'):
        table = session.eval(f"score(x, {query}, method=count)", x=["good day :) <3 :)!"])
        assert (table["tokens"], table["<good>"]) == ([5], [0.2])


@pytest.mark.parametrize("entry", ["loan, cash, bank", "tax(es)?", "^tax$", "tax.*", "tax|rent", "\u200d"])
def test_an_entry_that_cannot_match_is_reported(session, entry):
    with pytest.warns(QlsWarning, match="can (never match|match nothing)"):
        table = session.eval("score(x, D)", x=["tax cash"], D=Dictionary({"a": {entry: 1, "cash": 1}}))
    assert table["a"] == [0.5]


def test_negation_flips_weights_and_cancels_unweighted_entries(session):
    weights = {"good": 2, "not bad": 1, "bad": -2, "big deal": 4}
    texts = ["not good", "not bad", "isn't bad", "never bad", "no big deal x", "not so. good x"]
    query = "score(x, D, negation=true, why=2)"
    table = session.eval(query, x=texts, D=Dictionary({"a": weights}, True))
    assert table["a"] == [-1, 0.5, 0.5, 1, -1, 0.5]
    table = session.eval(query, x=texts, D=Dictionary({"a": dict.fromkeys(weights, 1)}))
    assert table["a"] == [0, 1, 1, 0, 0, 0.25]
    assert table["why"] == ["", "not bad", "isn't bad", "", "", "good"]


WORDS = st.sampled_from(["a", "ab", "abc", "b", "ba"])
TERMS = WORDS | st.sampled_from(["a*", "ab*", "b*", "*a", "*b*", "a?", "?b?", "a*c"])
ENTRIES = st.lists(TERMS, min_size=1, max_size=3)


@given(
    st.lists(st.lists(WORDS, min_size=1, max_size=8), min_size=1, max_size=4),
    st.lists(st.lists(ENTRIES, min_size=1, max_size=4), min_size=1, max_size=3),
)
def test_the_trie_agrees_with_brute_force(topics, texts, lists):
    def compute_coverage(text, entries):
        starts = [
            (offset, entry)
            for entry in entries
            for offset in range(len(text) - len(entry) + 1)
            if all(map(fnmatchcase, text[offset:], entry, strict=False))
        ]
        return len({offset + step for offset, entry in starts for step in range(len(entry))}) / len(text)

    dictionary = Dictionary(
        {f"c{n}": dict.fromkeys(map(" ".join, entries), 1.0) for n, entries in enumerate(lists)}
    )
    table = qlsets.Session(model=topics).eval(
        "score(x, D, method=count)", x=list(map(" ".join, texts)), D=dictionary
    )
    assert [row[3:] for row in table.rows()] == [
        tuple(compute_coverage(text, entries) for entries in lists) for text in texts
    ]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("<a, b> | <b, c>", [0.75, 0.5, 0]),
        ("<a, b> & <c>", [0.25, 0, 0]),
        ("<a, b> - <c>", [0, 0.5, 0]),
        ("<a, b> & ~<c>", [0, 0.5, 0]),
        ("~<a>", [0, 0, 1]),
        ("(<a> & <c>) | <x>", [0.25, 0.5, 1]),
    ],
)
def test_expressions(session, query, expected):
    table = session.eval(f"score(texts, {query}, method=count)", texts=["a b c x", "a x", "x"])
    assert table[table.columns[-1]] == expected


def test_weights_are_summed_and_the_longest_entry_wins(session):
    weights = {"good": 3, "not good": -2, "bad*": -1, "badass": 2, ":(": -4}
    bindings = {
        "D": Dictionary({"mood": weights}, True),
        "x": ["good good x x", "not good", "badly badass", "x :("],
    }
    assert session.eval("score(x, D)", **bindings)["mood"] == [1.5, -1, 0.5, -2]
    table = session.eval("score(x, D.mood, why=3)", **bindings)
    assert [row[-2:] for row in table.rows()] == [
        (1.5, "good"),
        (-1, "not good"),
        (0.5, "badass, badly"),
        (-2, ":("),
    ]
    with pytest.warns(QlsWarning) as caught:
        session.eval("score(x, D, method=soft)", **bindings)
    assert "ignores a dictionary's weights" in str(caught[0].message)


@pytest.mark.parametrize("name", ["mft_original.dic", "mfd2.0.dic"])
def test_agrees_with_the_liwc_package(session, public_data, name):
    liwc = pytest.importorskip("liwc")
    path = public_data / "dictionaries" / name
    with gzip.open(public_data / "documents" / "agnews.jsonl.gz", "rt", encoding="utf-8") as file:
        texts = [re.findall("[a-z]+", json.loads(line)["text"].lower()) for line in file]
    # liwc's own reader refuses the first file, and keeps only the last line of a word that has several.
    categories, lexicon = session.eval("dictionary(path)", path=str(path)).categories, {}
    for category, entries in categories.items():
        for entry in entries:
            lexicon.setdefault(entry, []).append(category)
    parse = partial(liwc.search_trie, liwc.build_trie(lexicon))
    expected_counts = [Counter(category for word in text for category in parse(word)) for text in texts]
    # liwc matches no phrase, and a full stop ends one.
    table = session.eval(
        "score(x, dictionary(path), method=count)", x=list(map(". ".join, texts)), path=str(path)
    )
    for category in categories:
        counts = np.multiply(table[category], table["tokens"]).round()
        assert counts.tolist() == [counter[category] for counter in expected_counts], category


@pytest.mark.filterwarnings("ignore:.*several weights")
@pytest.mark.parametrize(("negation", "minimum"), [("false", 0.73), ("true", 0.745)])
def test_vader_correlates_with_the_ratings_of_its_tweets(session, public_data, negation, minimum):
    table = session.eval(
        f"score(tweets, dictionary(lexicon), column=3, header=false, negation={negation})",
        tweets=str(public_data / "documents" / "vader-tweets.tsv.gz"),
        lexicon=str(public_data / "dictionaries" / "vader_lexicon.txt"),
    )
    ratings, scores = (np.nan_to_num(np.array(table[table.columns[index]], float)) for index in (1, -1))
    assert np.corrcoef(ratings, scores)[0, 1] >= minimum
