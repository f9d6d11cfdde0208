"""Trains the skip-gram and PPMI models, with a cache entry for each corpus and set of options."""

import hashlib
import json
import random
from pathlib import Path

import qlsets
from bundled_model.vocabulary import PhraseJoiner

SKIPGRAM = {"dim": 200, "window": 8, "epochs": 10, "sample": 5e-5, "lr": 0.03, "tokenize": "spaces"}
PPMI = {"arch": "svd", "dim": 300, "window": 4, "tokenize": "spaces"}
GLOSS_COPIES = 3


def prepare_corpus(prose: list[str], glosses: list[str], phrases: set[str]) -> list[str]:
    """Shuffle the lines. Phrases are joined in only two lines of three, so their words keep contexts."""
    joiner = PhraseJoiner(phrases)
    lines = [" ".join(joiner.join_line(line)) if index % 3 else line for index, line in enumerate(prose)]
    lines += glosses + (GLOSS_COPIES - 1) * [" ".join(joiner.join_line(line)) for line in glosses]
    random.Random(1).shuffle(lines)
    return lines


def train_cached(lines: list[str], options: dict[str, object], work_directory: Path) -> qlsets.Embedding:
    digest = hashlib.sha256("\n".join([json.dumps(options), *lines]).encode()).hexdigest()
    path = work_directory / f"trained-{digest[:16]}.qlm"
    if not path.exists():
        qlsets.train(lines, **options).save(path)
    return qlsets.load(path)
