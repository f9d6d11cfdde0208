import random
import re
import threading
import unicodedata
from itertools import groupby

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qlsets
from qlsets import Embedding, QlsError
from qlsets.text import splitters, token_ids
from qlsets.text.normalization import list_match_forms
from qlsets.text.symbol_variants import SymbolVariant
from qlsets.text.tokenizer import Tokenizer

WORDS = """the bank is do not n't 's l' argent China china US us e-mail U.S. covid-19 ice ice_cream cream
new york new_york new_york_city york_city city white house White_House Mr. led c c++ :) ❤️ money
钱 很多钱 เงิน istanbul kız می\u200cخواهم می d’accord 3.14 and/or"""


def build_model(words, **origin):
    words = words.split()
    return Embedding(words, np.random.default_rng(0).standard_normal((len(words), 8)), origin=origin)


MODEL = build_model(WORDS)


def tokenize_text(text, model=MODEL, **options):
    return " ".join(Tokenizer(model, **options).split_texts([text])[0])


def list_spellings(text, *entries):
    tokenizer = Tokenizer(MODEL, symbols=splitters.find_symbol_entries(entries))
    return [tokenizer.spellings[token] for token in tokenizer.encode([text]).ids]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("China china CHINA The US us", "China china China the US us"),
        ("E-mail, e‑mail (U.S.) u.s covid-19. 3.14", "e-mail e-mail U.S. U.S. covid-19 3.14"),
        ("U.S.-led e-mail-bank bank/money and/or", "U.S. led e-mail bank bank money and/or"),
        ("China's bank’s isn't l'argent d'accord", "China 's bank 's is n't l' argent d’accord"),
        ("qq's qq-zz qq'zz", "qq 's qq zz qq'zz"),
        ("Mr. Bank", "Mr. bank"),
        ("ice cream, Ice\nCream, ice-cream, _ice_ cream", "ice_cream ice_cream ice_cream ice_cream"),
        ("new york city; new york york city", "new_york_city new_york york_city"),
        ("ice. Cream ice, cream ice\n\ncream ice<br>cream ice.cream", " ".join(["ice cream"] * 5)),
        ("the White House, the white house", "the White_House the white house"),
        ("c++ c-- money:) ❤ :( #bank", "c++ c money :) ❤️ bank"),
        ("bank😡🤬 🇫🇷 ❤🏽 bank™", "bank 😡 🤬 🇫🇷 ❤️ bank"),
        ("mo\xadney mo\u2060ney money\u200d money\ufe0f \ufeffmoney", "money money money money money"),
        ("İSTANBUL İstanbul KIZ", "istanbul istanbul kız"),
        ("می\u200cخواهم", "می\u200cخواهم"),
        ("很多钱 需要钱因为 ต้องการเงินมาก", "很多钱 需要 钱 因为 ต้องการ เงิน มาก"),
        ('<a href="x.org" rel="no">bank</a> &amp; <unk> is&amp;#39;', "bank unk is"),
        ("(https://a.org/bank?x=1). me@bank.org,", "https://a.org/bank?x=1 me@bank.org"),
    ],
)
def test_the_longest_vocabulary_match_has_priority_over_components(text, expected):
    assert tokenize_text(text) == expected


def test_a_negation_survives_where_the_model_has_only_not():
    assert (
        tokenize_text("Isn't, won't; bank's", build_model("is will won t not bank s"))
        == "is not will not bank"
    )
    assert tokenize_text("won't", build_model("will won t n't")) == "will n't"


def test_training_tokens_have_no_unknown_emoji():
    assert tokenize_text("bank 😡 ❤", keep_unknown_emoji=False) == "bank ❤️"
    assert tokenize_text("Bank 😡 :) #tag", None, lowercase=False) == "Bank tag"


def test_a_phrase_needs_none_of_its_words():
    assert tokenize_text("Hong Kong's hong", build_model("hong_kong")) == "hong_kong hong"


def test_a_code_identifier_is_not_a_phrase():
    filler_words = " ".join(f"w{number}" for number in range(20_000))
    words = f"to link hong kong {filler_words} link_to hong_kong".split()
    counts = [50_000, 5000, 50, 50] + [10] * 20_000 + [5, 5]
    model = Embedding(words, np.ones((len(words), 2)), counts)
    assert tokenize_text("link to Hong Kong", model) == "link to hong_kong"


@pytest.mark.parametrize(
    ("text", "entry"),
    [
        *((f"don{mark}t", "don't") for mark in "'’‘ʼ´`"),
        *[("bank’s", "bank"), ("L'argent", "argent"), ("isn't", "is"), ("_debt_", "debt"), ("KIZ", "kız")],
        *[("مـــال", "مال"), ("مَال", "مال"), ("İzmir", "izmir"), ("i̇zmir", "İzmir"), ("❤", "❤️"), ("❤️", "❤")],
        *[
            ("U.S", "u.s."),
            ("don&#39;t", "don't"),
            ("(:-D)", ":-d"),
            ("#MeToo!", "#metoo"),
            ("ＢＡＮＫ", "bank"),
        ],
        (unicodedata.normalize("NFD", "café"), "café"),
    ],
)
def test_spellings_that_match_an_entry(text, entry):
    (token,), (expected,) = list_spellings(text, entry), list_spellings(entry, entry)
    assert list_match_forms(expected)[0] in list_match_forms(token)


@pytest.mark.parametrize(
    ("text", "entry"),
    [("won't", "won"), ("don't", "don"), ("o'clock", "clock"), ("bank's", "s"), ("3.14", "14"),
     ("https://a.org/tax", "tax"), ("https://a.org", ":/"), ("(Reuters):", "):"), ("sık", "sik")],
)  # fmt: skip
def test_spellings_that_do_not_match_an_entry(text, entry):
    assert all(entry not in list_match_forms(token) for token in list_spellings(text, entry))


def test_spaces_is_exact_as_an_override_and_has_a_fallback_as_a_model_default():
    assert tokenize_text("bank, ice cream <br>", tokenize="spaces") == "bank, ice cream <br>"
    assert (
        tokenize_text("<unk> bank, Bank. .", build_model("<unk> bank .", tokenizer="spaces"))
        == "<unk> bank bank ."
    )


def test_a_model_of_version_0_1_keeps_its_tokens():
    words, text = "_debt_ debt u s 3 14 amp is not", "_debt_ U.S. 3.14 &amp; isn't"
    assert (
        tokenize_text(text, build_model(words, options={"tokenize": "words"})) == "_debt_ u s 3 14 amp is not"
    )
    assert tokenize_text(text, build_model(words, tokenizer="words")) == "debt U.S. 3.14 is not"


def test_an_unknown_tokenizer():
    with pytest.raises(QlsError, match="did you mean spaces"):
        Tokenizer(MODEL, "space")


FRAGMENTS = [
    *WORDS.split(),
    *"   \n\n.,-'_&<>\0\x1c\xa0\ud800é日\u0301",
    "<br />",
    "&lt;",
    "longerthaneightbytes",
]


@settings(max_examples=150)
@given(st.lists(st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join), max_size=5), st.booleans())
def test_a_batch_agrees_with_each_text_alone_with_or_without_the_kernel(texts, use_kernels):
    tokenizer = Tokenizer(MODEL)
    tokenizer.encode(["the bank"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(token_ids, "_BLOCK_SIZE", 9)
        patch.setattr(token_ids, "_MAX_CACHED_CHUNKS", 12)
        patch.setattr(token_ids, "_get_kernel_threshold", lambda: 0 if use_kernels else np.inf)
        patch.setattr(token_ids, "_MIN_TABLE_INPUT", 0)
        ids, starts, boundaries = tokenizer.encode(texts)
    assert len(starts) == len(texts) + 1
    for text, start, end in zip(texts, starts, starts[1:], strict=False):
        spans = tokenizer.locate_tokens(text)
        assert ids[start:end].tolist() == [span[2] for span in spans]
        assert all(0 <= span[0] <= span[1] <= len(text) for span in spans)
        assert start == end or boundaries[start]


def assert_equal_tokens(tokenizer, tokens, expected_tokenizer, expected):
    spellings = [tokenizer.spellings[token_id] for token_id in tokens.ids]
    assert spellings == [expected_tokenizer.spellings[token_id] for token_id in expected.ids]
    assert tokens.starts.tolist() == expected.starts.tolist()
    assert tokens.boundaries.tolist() == expected.boundaries.tolist()


def generate_texts(count, seed):
    fragments = [
        *"\"“([$,.!)%>;:-/'     ",
        "bank",
        "New york",
        "e",
        "mail",
        "45",
        "TM",
        "é",
        "&#46;",
        "x" * 20,
    ]
    rng = random.Random(seed)
    return ["".join(rng.choices(fragments, k=rng.randrange(12))) for _ in range(count)]


@pytest.mark.parametrize("symbols", [None, frozenset({".45", "$", "e-", "):"})])
def test_a_large_batch_agrees_with_the_splitter(symbols):
    tokenizer, texts = Tokenizer(MODEL, symbols=symbols), generate_texts(6000, 0)
    ids, starts, _ = tokenizer.encode(texts)
    for text, start, end in zip(texts, starts, starts[1:], strict=False):
        assert ids[start:end].tolist() == [span[2] for span in tokenizer.locate_tokens(text)]


def test_chunks_keep_their_ids_when_the_hash_table_grows(monkeypatch):
    monkeypatch.setattr(token_ids, "_BLOCK_SIZE", 1000)
    words = [f"w{index}" for index in range(10_000)] * 2
    assert Tokenizer(None).split_texts([" ".join(words)]) == [words]


def test_encoding_ahead_agrees_with_encoding_in_order(monkeypatch):
    monkeypatch.setattr(token_ids, "_MAX_CACHED_CHUNKS", 100)
    tokenizer, expected_tokenizer = Tokenizer(MODEL), Tokenizer(MODEL)
    batches = [generate_texts(50, seed) for seed in range(12)]
    results = tokenizer.encode_ahead(batches)
    for texts, tokens in zip(batches[:6], results, strict=False):
        assert_equal_tokens(tokenizer, tokens, expected_tokenizer, expected_tokenizer.encode(texts))
    results.close()
    for texts in batches[6:]:
        assert_equal_tokens(
            tokenizer, tokenizer.encode(texts), expected_tokenizer, expected_tokenizer.encode(texts)
        )


@pytest.mark.parametrize(
    ("base_entries", "entries"), [([], [".45"]), (["e-"], [".45", "$"]), (["™", "):"], ["™"]), (["!"], [])]
)
def test_a_symbol_variant_agrees_with_its_own_tokenizer(base_entries, entries):
    base, tokenizer, expected_tokenizer = (
        Tokenizer(MODEL, symbols=splitters.find_symbol_entries(words))
        for words in (base_entries, entries, entries)
    )
    variant = SymbolVariant(base, tokenizer)
    for texts in (generate_texts(1000, 1), ["the bank"], generate_texts(1000, 2)):
        tokens = variant.encode(texts, base.encode(texts))
        assert_equal_tokens(base, tokens, expected_tokenizer, expected_tokenizer.encode(texts))


def test_token_offsets_refer_to_the_original_text():
    text = "“Ice\ncream”<br />isn’t mo\xadney: 需要钱 (U.S.)"
    token_texts = [text[start:end] for start, end, _ in Tokenizer(MODEL).locate_tokens(text)]
    assert token_texts == ["Ice\ncream", "is", "n’t", "mo\xadney", "需要", "钱", "U.S."]


@pytest.mark.parametrize(
    "unit", ["a-", "a.", "a'", "(", "a@", "&a", "<a b=", "日", "a\u0301", "\n ", "a_", "#"]
)
def test_a_long_chunk_is_truncated_without_backtracking(unit):
    tokenizer = Tokenizer(MODEL)
    tokenizer.encode([unit * 20_000])
    assert max(map(len, tokenizer.spellings)) <= 1000


def test_a_japanese_model_uses_its_tokenizer_on_every_thread(tmp_path):
    pytest.importorskip("sudachipy")
    lines = ["私は猫が好きだ。", "彼は先生と呼んでいた。"] * 20
    qlsets.train(lines, tokenize="japanese", dim=4, min_count=1, sample=0).save(tmp_path / "ja.qlm")
    model, results = qlsets.load(tmp_path / "ja.qlm"), []

    def tokenize_repeatedly():
        results.extend(tokenize_text("猫と呼んでいた。" * 50, model) for _ in range(5))

    threads = [threading.Thread(target=tokenize_repeatedly) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == [" ".join(["猫 と 呼ん で い た"] * 50)] * 20


def test_the_language_gives_a_cased_model_the_cased_word():
    session = qlsets.Session(model=MODEL)
    assert session.eval('similarity("China", <China>)') == 1 > session.eval('similarity("China", "china")')
    assert session.similarities([("China.", ["China"])]) == pytest.approx([1])
    assert list(session.eval('text("The China e-mail, ice cream")').words) == [
        "the",
        "China",
        "e-mail",
        "ice_cream",
    ]


def test_a_tag_in_capitals_is_dropped_and_a_ticker_is_not():
    text = '<A HREF="x.html">bank</A> <FONT size=2>debt</FONT> <SUB>'
    assert Tokenizer(None).split_texts([text]) == [["bank", "debt", "sub"]]


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from([*"aIéЯς1.,-'’“—$%_*#@+:)/&", "bank", "n't", "www."]), max_size=8).map("".join)
)
def test_the_fast_paths_match_the_unicode_patterns(chunk):
    split_functions = [
        splitters.RuleSplitter("words", frozenset({":)", "$", "é+"})),
        splitters.VocabularySplitter("words", splitters.VocabularyLookup(MODEL.words, frozenset())),
    ]

    def list_tokens():
        return [[token for token, _ in groupby(split(chunk))] for split in split_functions]

    fast_path_tokens = list_tokens()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(splitters, "_is_common_text", lambda _: None)
        patch.setattr(splitters, "_SIMPLE_CHUNK", re.compile("(?!)"))
        assert list_tokens() == fast_path_tokens
