import csv
import gzip
import json
import re
from collections import defaultdict
from contextlib import nullcontext

import pytest
import yaml

import qlsets
from qlsets import QlsError, QlsWarning
from qlsets.core.errors import InputFileError
from qlsets.lexicons.dictionaries.entries import DictionaryLayout
from qlsets.lexicons.dictionaries.loading import read_dictionary
from qlsets.lexicons.word_lists import read_words

LISTS = {"joy": ["glad*", "good day", "no"], "anger": ["fury", "no"]}


def load_dictionary(path, **layout):
    return read_dictionary(path, DictionaryLayout(**layout))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.dic", "%\n1\tjoy (Joy)\n2\tanger\n%\nglad*\t1\ngood day\t1\nfury\t2\nno\t1\t2\n"),
        (
            "a.txt",
            "\ufeff%\t\r\n01  joy\r\n02  anger\r\n%\r\n\r\nglad* 01\r\ngood day 1\r\nfury 2\r\nno\t\t01 02",
        ),
        ("a.cat", "joy\n\tGLAD* (1)\n\tGOOD_DAY (1)\n\tNO (1)\nanger\n\tFURY (1)\n\tNO (1)\n"),
        ("piped", "joy\n\tGLAD* (1)\n\tGOOD_DAY (1)\n\tNO (1)\nanger\n\tFURY (1)\n\tNO (1)\n"),
        ("piped", "joy: [glad*, good day, no]\nanger: [fury, no]\n"),
        ("a.yml", "joy: [glad*, good day, no]\nanger:\n  - fury\n  - no\n"),
        ("a.json", json.dumps(LISTS)),
        ("a.json", '{"glad*": ["joy"], "good day": "joy", "fury": ["anger"], "no": ["joy", "anger"]}'),
        (
            "a.json",
            json.dumps(
                [{"term": word, "emotion": category} for category in LISTS for word in LISTS[category]]
            ),
        ),
        ("a.csv", "Feelings,\nemotion,Word\njoy,glad*\njoy,good day\njoy,no\nanger,fury\nanger,no\n"),
        ("a.lc3", "+joy#008800\r\nGLAD*\r\n GOOD DAY\r\nNO\r\n+anger\r\nFURY\r\nNO\r\n"),
        (
            "a.ykd",
            '<?xml version="1.0"?>\n<dictionary patternengine="substring"><cnode name="Moods" desc="">'
            '<cnode name="joy"><pnode name="glad*"/><pnode name="good day"/><pnode name="no"/></cnode>'
            '<cnode name="anger"><pnode name="fury"/><pnode name="no"/></cnode></cnode></dictionary>',
        ),
        ("a.yml", "joy: glad*, good day, no\nanger: fury; no\n"),
        ("a.csv", 'category,words\njoy,"glad*, good day,no"\nanger,"fury, no"\n'),
        ("a.csv", "No,word,category\n1,glad*,joy\n2,good day,joy\n3,no,joy\n4,fury,anger\n5,no,anger\n"),
        ("a.csv", "word,joy,anger\nglad*,1,0\ngood day,1,NA\nfury,0,1\nno,1,1\n"),
        (
            "a.txt",
            "Entry\tjoy\tanger\tDefined\nGLAD*\tjoy\nGOOD DAY\tjoy\t\thello\nFURY\t\tanger\nNO\tjoy\tanger\n",
        ),
        (
            "a.txt",
            "glad*\tjoy\t1\nglad*\tanger\t0\ngood day\tjoy\t1\nno\tjoy\t1\nfury\tanger\t1\nno\tanger\t1\n",
        ),
        (
            "a.csv",
            "Word,No,joy,anger\nGLAD*,1,2009,-2020\nGOOD DAY,2,2012,0\nFURY,3,0,2009\nNO,4,2009,2009\n",
        ),
        (
            "a.csv",
            "Entry,joy,anger\nGLAD*,joy,\nGOOD DAY,JOY,\nFURY,,anger\nNO#1,joy,\nNO#2,,anger",
        ),
        ("a.dicx", "DicTerm,joy,anger\nglad*,X,\ngood day,X,\nfury,,X\nno,X,X\n"),
        ("a.csv", ",word,category\n0,glad*,joy\n1,good day,joy\n2,no,joy\n3,fury,anger\n4,no,anger\n"),
    ],
    ids=lambda value: value[:14],
)
def test_one_dictionary_in_every_layout(file, name, content):
    dictionary = load_dictionary(file(name, content))
    assert {name: dictionary[name] for name in dictionary.categories} == LISTS
    assert not dictionary.weighted


@pytest.mark.parametrize(
    ("name", "content", "categories"),
    [
        ("v.txt", ":*\t2.5\n;)\t-1\nso so\t0\n", {"v": {":*": 2.5, ";)": -1, "so so": 0}}),
        ("v.txt", "good 2\nnot bad 0.5\n", {"v": {"good": 2, "not bad": 0.5}}),
        ("v.csv", "word;score\nbon;0,125\nmal;-1,250\n", {"v": {"bon": 0.125, "mal": -1.25}}),
        ("v.json", '{"good": 2, "bad": -1.5}', {"v": {"good": 2, "bad": -1.5}}),
        ("v.csv", "Keyword\nrent\n", {"v": {"rent": 1}}),
        ("v.txt", "word\temotion\temotion-intensity-score\nirk\tanger\t0.25\n", {"anger": {"irk": 0.25}}),
        ("v.csv", "word,polarity\ngood,1\nbad,-1\n", {"v": {"good": 1, "bad": -1}}),
        ("v.csv", "word,category\nloan,2020\ngoal,2021\n", {"2020": {"loan": 1}, "2021": {"goal": 1}}),
        ("v.csv", "word,category,weight\nNATO,a,0\nUNESCO,a,1\n", {"a": {"NATO": 0, "UNESCO": 1}}),
        (
            "v.dicx",
            "DicTerm,a,b,c\nup,X,0.5,\ndown,-2,,\n",
            {"a": {"up": 1, "down": -2}, "b": {"up": 0.5}, "c": {}},
        ),
        ("v.csv", "word,a,b\nx,1,0\ny,0,2\nz,1,0\n", {"a": {"x": 1, "z": 1}, "b": {"y": 2}}),
        ("v.dic", "%\n1\tall\n\t2\tpart\n%\nx\t1\ny\t2\n", {"all": {"x": 1, "y": 1}, "part": {"y": 1}}),
        ("v.yml", "a:\n  b: [x]\n  __: [y]\n", {"a.b": {"x": 1}, "a": {"y": 1}}),
        ("v.json", '{"fear": ["panic*"], "joy": ["glad"]}', {"fear": {"panic*": 1}, "joy": {"glad": 1}}),
        ("v.csv", "word,theme\nrent,money\ntax,money\n", {"money": {"rent": 1, "tax": 1}}),
        ("v.tsv", "fury\tanger\t0.9\nirk\tanger\t0.25\n", {"anger": {"fury": 0.9, "irk": 0.25}}),
        ("v.txt", "gut|ADJX\t0.4\tgute,guter\n", {"v": {"gut": 0.4, "gute": 0.4, "guter": 0.4}}),
        ("v.yml", "a:\n  b: [x]\n  c: [y]\nd: [z]\n", {"a.b": {"x": 1}, "a.c": {"y": 1}, "d": {"z": 1}}),
        ("v.txt", "; Pleasant words\n;\ngood\nfine*\n", {"v": {"good": 1, "fine*": 1}}),
        ("v.tsv", "a\tterm\ta\nb\ty\tb\tw\n", {"a": {"term": 1, "a": 1}, "b": {"y": 1, "b": 1, "w": 1}}),
    ],
    ids=lambda value: str(value)[:14],
)
def test_weights_and_other_layouts(file, name, content, categories):
    assert load_dictionary(file(name, content)).categories == categories


@pytest.mark.parametrize(
    ("name", "content", "layout", "lists"),
    [
        ("a.json", '{"a": ["x"], "b": ["x", "y"]}', {"word": 1}, {"x": ["a", "b"], "y": ["b"]}),
        ("a.txt", "a,x,y\nb,z,w,v\n", {"category": 1}, {"a": ["x", "y"], "b": ["z", "w", "v"]}),
        ("a.csv", "a,b,c\nw,x,y\n,z,\n", {"category": "header"}, {"a": ["w"], "b": ["x", "z"], "c": ["y"]}),
        ("a.csv", "a,x\nb,y\n", {"word": 1, "category": 2, "header": False}, {"x": ["a"], "y": ["b"]}),
        ("a.csv", "a,x,y\nb,z,w\n", {"category": 1}, {"a": ["x", "y"], "b": ["z", "w"]}),
        ("a.csv", "a,b\nx,y\nz,\n", {"category": "header"}, {"a": ["x", "z"], "b": ["y"]}),
    ],
)
def test_an_unknown_layout_shows_its_rows_and_the_options(file, name, content, layout, lists):
    with pytest.raises(QlsError, match=r"no known layout.* rows are \[\w+ \| \w+") as error:
        load_dictionary(file(name, content))
    for option, value in layout.items():
        assert f"{option}={json.dumps(value)}" in error.value.hint
    dictionary = load_dictionary(file(name, content), **layout)
    assert {name: dictionary[name] for name in dictionary.categories} == lists


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.dic", "%\n1\tjoy\n%\nglad\tjoy\n", "line 4: no category has the number joy"),
        ("a.dic", "%\n1\tjoy\nglad\t1\n", "has no entries"),
        ("a.lc3", "glad\n+joy\n", "line 1: glad is not under any"),
        ("a.tff", "type=weaksubj word1=a priorpolarity=both\ntype=weaksubj\n", "line 2: expected the fields"),
        ("a.ykd", '<?xml version="1.0"?><!DOCTYPE d [<!ENTITY a "b">]><dictionary/>', "no DOCTYPE"),
        ("a.ykd", '<dictionary patternengine="regexp"/>', "regular expressions"),
        ("a.ykd", '<dictionary><cnode name="a">', "not valid XML"),
        ("a.json", '{"good": 2, "fine": 1, "bad": "low"}', "the weight low is not a number"),
        ("a.dicx", "DicTerm,a\nup,X\nin,X\ndown,?\n", r"line 4: the weight \? is not a number"),
        ("a.csv", "word,a,b\nx,1,1\ny,0,1\nz,1,?\n", r"Unlike a, b has cells such as \?"),
        ("a.csv", "word,frequency\nloan,120\ncash,3\n", "no known layout"),
        ("a.csv", "word,group,checked\nloan,money,yes\ngoal,sport,no\n", "no known layout"),
        ("a.txt", "word valence arousal\nglad   2.9 2.1\nso so 1.1 1.4\n", r"\[so so \| 1.1 \| 1.4\]"),
        ("a.tsv", "good\t1\nbad\tlow\nfine\t2\n", "line 2: the weight low is not a number"),
        ("a.tsv", "good\nbad\t-1\nfine\t2\n", r"first rows are \[good\]"),
        ("a.csv", "word,category\nglad,joy\nfury,\n", "line 3: fury has no category"),
        ("a.csv", "category,weight\njoy,1\njoy,2\n", "no known layout"),
        ("a.csv", "word,valence,arousal\ngood,2,0.5\n", "no known layout.*\n.*weight="),
        ("a.csv", "word,gloss\nrent,a payment\nball,a toy\n", "no known layout"),
        ("a.yml", "joy: [*ing]\n", "line 1: this is not YAML"),
        ("a.yml", "a: &a {b: *a}\n", "repeat too much"),
        ("a.txt", "", "holds no words"),
    ],
)
def test_errors_name_the_cause(file, name, content, message):
    with pytest.raises(InputFileError, match=message):
        load_dictionary(file(name, content))


@pytest.mark.parametrize(
    ("name", "content", "layout", "categories", "messages"),
    [
        ("v.csv", "word,category,n\nloan,money,120\n", {}, {"money": {"loan": 1}}, ["columns of .*: n$"]),
        ("v.csv", "word,category\nx,a\n,b\n", {}, {"a": {"x": 1}}, ["no word, first on line 3"]),
        ("v.csv", "word,category\nx,a\ny,A\n", {}, {"a": {"x": 1}, "A": {"y": 1}}, ["only in case .*: a, A"]),
        ("v.csv", "word,theme,ok\nloan,money,yes\n", {}, {"money": {"loan": 1}}, [": ok$"]),
        ("v.csv", "word,a,n\nx,2,--\ny,3,--\n", {"weight": "a"}, {"v": {"x": 2, "y": 3}}, [": n$"]),
        (
            "v.csv",
            "w,a,b,gloss\nx,2,1,one\ny,3,0,two\n",
            {"word": "w", "category": "header"},
            {"a": {"x": 2, "y": 3}, "b": {"x": 1}},
            [": gloss$"],
        ),
        (
            "v.csv",
            "Word,Doc Count,Negative\nLOSS,70,2009\nOFFICE,90,0\n",
            {},
            {"Negative": {"loss": 1}},
            [": Doc Count$"],
        ),
        (
            "v.txt",
            "harm*\t-2\tsource A\nglad\t3\nkind\t2\tsource B\n",
            {"word": 1, "weight": 2, "header": False},
            {"v": {"harm*": -2, "glad": 3, "kind": 2}},
            [": 3$"],
        ),
        (
            "v.txt",
            "word a b\nso so  1.5 2\nup 3 4\n",
            {"weight": "a"},
            {"v": {"so so": 1.5, "up": 3}},
            [": b$"],
        ),
        ("v.txt", "article 50\ncovid 19\n", {}, {"v": {"article 50": 1, "covid 19": 1}}, ["add weight=2"]),
        ("v.yml", "a:\n  - #metoo\n  - x  # note\n", {}, {"a": {"x": 1}}, ["skipped #metoo, since"]),
        (
            "v.dic",
            "%\n1\ta\nother\n\t2\tb\n%\nx\t1\ny\t2\t9\n",
            {},
            {"a": {"x": 1}, "b": {"y": 1}},
            ["no number: other$", "undefined .*: 9 for y$"],
        ),
        (
            "v.tff",
            "type=weaksubj len=1 word1=dull pos1=adj stemmed1=n m priorpolarity=negative\n",
            {},
            {"negative": {"dull": 1}},
            ["ignored type, pos1 and stemmed1"],
        ),
        (
            "v.ykd",
            '<dictionary><cnode name="a"><pnode name="x" score="2"/></cnode></dictionary>',
            {},
            {"a": {"x": 1}},
            ["attributes of .*: score$"],
        ),
    ],
    ids=lambda value: str(value)[:14],
)
def test_unused_content_is_reported(file, name, content, layout, categories, messages):
    with pytest.warns(QlsWarning) as caught:
        assert load_dictionary(file(name, content), **layout).categories == categories
    for warning, message in zip(caught, messages, strict=True):
        assert re.search(message, str(warning.message))


def test_weight_selects_the_integers_that_end_each_line(file):
    assert load_dictionary(file("v.txt", "so so 1\nup 3\n"), weight=2).categories == {
        "v": {"so so": 1, "up": 3}
    }


def test_conditional_liwc_entries_are_reported(file):
    path = file("a.dic", "%\n1\ta\n2\tb\n%\nlike\t(02 1)1/2\t2\n(1) kind*\t2\n(:\t1\n")
    with pytest.warns(QlsWarning, match=r"like, \(1\) kind"):
        assert load_dictionary(path).categories == {"a": {"(:": 1}, "b": {"like": 1}}


@pytest.mark.parametrize(
    "content",
    ["word\t1\nbad\t-1\n", "term\tcategory\nword\ta\nbad\tb\n", "term\tNegative\nword\t0\nbad\t2009\n"],
)
def test_read_suggests_dictionary(file, content):
    with pytest.warns(QlsWarning, match=r"dictionary\("):
        assert read_words(file("a.tsv", content)) == ["word", "bad"]


def test_read_detects_categories_under_any_name(file):
    with pytest.warns(QlsWarning, match="ignores their theme"):
        read_words(file("a.csv", "word,theme\nrent,money\ntax,money\nball,sport\ngoal,sport\n"))


@pytest.mark.parametrize("extension", ["csv", "tsv", "json", "xlsx", "parquet"])
def test_a_saved_dictionary_reads_back(file, tmp_path, extension):
    path = file("a.csv", "word,category,weight\n=),joy,2\n1e5,joy,0.5\nfury,anger,0\n")
    saved_path = tmp_path / f"b.{extension}"
    reloaded_dictionary = qlsets.Session().eval(
        f'save dictionary("{path}") to "{saved_path}"; dictionary("{saved_path}")'
    )
    assert reloaded_dictionary.categories == {"joy": {"=)": 2, "1e5": 0.5}, "anger": {"fury": 0}}


def _parse_triples(path):
    """Yield the (category, word, weight) triples of a published file, using a parser specific to it."""
    stream = (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8")
    with stream:
        lines = [line.rstrip() for line in stream if line.strip()]
    rows = [line.split("\t") for line in lines]
    if path.suffix == ".dic":
        end = lines.index("%", 1)
        names = dict(line.split() for line in lines[1:end])
        for word, *codes in rows[end + 1 :]:
            yield from ((names[code], word.strip(), 1) for code in " ".join(codes).split())
    elif path.suffix == ".cat":
        for row in rows:
            if row[0]:
                category = row[0]
            else:
                yield category, row[1][:-4].lower(), 1
    elif path.name == "nrc.txt.gz":
        yield from ((category, word, 1) for word, category, flag in rows if flag == "1")
    elif path.name == "nrc_en.json":
        yield from ((name, word, 1) for word, names in json.loads("".join(lines)).items() for name in names)
    elif path.name == "inquirer.csv.gz":
        for row in csv.DictReader(lines):
            word = row["Entry"].partition("#")[0].rstrip(">").lower()
            yield from ((name, word, 1) for name in list(row)[2:-2] if row[name])
    elif path.name == "empath.tsv":
        yield from ((row[0], word, 1) for row in rows for word in row[1:] if word)
    elif path.name == "lsx.yml":
        for name, value in yaml.safe_load("\n".join(lines)).items():
            for key, words in value.items() if isinstance(value, dict) else [("", value)]:
                yield from ((f"{name}.{key}".rstrip("."), word, 1) for word in words)
    elif path.name == "positive-words.txt":
        yield from ((path.stem, line, 1) for line in lines if line[0] != ";")
    else:
        yield from ((path.stem, row[0], float(row[1])) for row in rows)


PUBLISHED_FILE_NAMES = """AFINN-en-165.txt empath.tsv inquirer.csv.gz loughran-mcdonald.cat lsx.yml mfd2.0.dic
    mft_original.dic nrc.txt.gz nrc_en.json positive-words.txt vader_lexicon.txt"""


@pytest.mark.parametrize("name", PUBLISHED_FILE_NAMES.split())
def test_published_dictionaries_match_an_independent_parse(public_data, name):
    path, expected = public_data / "dictionaries" / name, defaultdict(dict)
    for category, word, weight in _parse_triples(path):
        expected[category][word] = weight
    with pytest.warns(QlsWarning, match="several weights") if "vader" in name else nullcontext():
        assert {
            name: entries for name, entries in load_dictionary(path).categories.items() if entries
        } == expected


@pytest.mark.parametrize("header", ["", "word,weight\n"])
def test_a_last_row_that_sums_the_weights_is_not_an_entry(session, file, header):
    with pytest.warns(QlsWarning, match="Total sums the other weights"):
        dictionary = session.eval(
            "dictionary(path)", path=file("a.csv", f"{header}good,3\nbad,-1\nTotal,2\n")
        )
    assert dictionary.categories == {"a": {"good": 3, "bad": -1}}
    dictionary = session.eval("dictionary(path)", path=file("b.csv", f"{header}good,3\nbad,-1\ntotal,1\n"))
    assert dictionary.categories == {"b": {"good": 3, "bad": -1, "total": 1}}
