"""Building and filtering word lists."""

from qlsets.core.errors import QlsError
from qlsets.encoders.protocol import TextEncoder
from qlsets.language.builtins.registry import builtin
from qlsets.language.runtime.context import Context
from qlsets.sets.expressions import WordList, WordSequence, collect_seed_words, get_union_operands
from qlsets.text.normalization import TokenizerName, fold_case
from qlsets.text.tokenizer import Tokenizer


@builtin('jaccard(text("A boy walks."), text("The child runs."))')
def text(context: Context, text: str, tokenize: TokenizerName | None = None) -> WordSequence:
    """The set of a text's words, as the model reads them."""
    has_vocabulary = tokenize != "spaces" and not isinstance(context.model, TextEncoder)
    (tokens,) = Tokenizer(context.model if has_vocabulary else None, tokenize).split_texts([text])
    if has_vocabulary:
        tokens = [token if token in context.model.words else token.lower() for token in tokens]
    words = tuple(dict.fromkeys(tokens))
    if text.strip() and not words:
        raise QlsError("this text holds no words")
    return WordSequence(words, text=text, tokenize=tokenize)


def _normalize_word(word: str) -> str:
    return " ".join(fold_case(word).replace("_", " ").split())


@builtin("drop(Color, <red, blue>)")
def drop(_: Context, list_: WordList, words: WordList) -> WordSequence:
    """The first list without the second's words, whatever their case. `-` removes their meaning instead."""
    excluded = {_normalize_word(word) for word in collect_seed_words(words)}
    is_literal = all(
        isinstance(operand, WordSequence) and operand.typed for operand in get_union_operands(list_)
    )
    return WordSequence(
        tuple(word for word in collect_seed_words(list_) if _normalize_word(word) not in excluded), is_literal
    )


@builtin("count(Color | Fruit)")
def count(_: Context, x: WordList) -> int:
    """The number of different words in a list, known to the model or not."""
    return len(collect_seed_words(x))
