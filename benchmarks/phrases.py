"""Time `phrases=true` against gensim's `Phrases`: from a file to its tokens, with the phrases joined.

Usage: python benchmarks/phrases.py CORPUS
"""

import argparse
import time

from gensim.models.phrases import ENGLISH_CONNECTOR_WORDS, Phrases
from gensim.models.word2vec import LineSentence

from qlsets.training.corpus import open_corpus
from qlsets.training.options import TrainOptions


def measure_qlsets(path):
    start = time.perf_counter()
    with open_corpus(path, TrainOptions(phrases=True)) as corpus:
        return time.perf_counter() - start, [word for word in corpus.words if "_" in word]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", help="a text file of space-delimited tokens")
    path = parser.parse_args().corpus
    seconds, phrases = measure_qlsets(path)
    print(f"qlsets  {seconds:5.1f} s   {len(phrases):,} phrases: {' '.join(phrases[:8])}")
    start = time.perf_counter()
    gensim_phrases = Phrases(LineSentence(path), connector_words=ENGLISH_CONNECTOR_WORDS)
    learning_seconds = time.perf_counter() - start
    for _ in gensim_phrases.freeze()[LineSentence(path)]:
        pass
    total_seconds = time.perf_counter() - start
    print(f"gensim  {total_seconds:5.1f} s   {total_seconds / seconds:.1f}x")
    print(f"gensim, learning and not joining  {learning_seconds:.1f} s   {learning_seconds / seconds:.1f}x")


if __name__ == "__main__":
    main()
