"""Training, compared with gensim's `corpus_file` mode, with the same settings and threads.

    python benchmarks/training.py DATA [CASE ...] [--without TRAINER ...] [--seeds N]

Each run is a new process, timed from the decompressed text to the final vectors. The qlsets time includes
importing numba and the trainer; the gensim time excludes its import. Use an otherwise idle machine. The case
`pairs` reports the peak memory of counting and indexing pairs, per distinct pair.
"""

import argparse
import gzip
import json
import os
import random
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

import qlsets
from qlsets.core.threads import get_core_count
from qlsets.training.options import TrainOptions

_PROGRAM_TEMPLATE = """
import json, re, sys, time, qlsets
{setup}
corpus, options, output = sys.argv[1], json.loads(sys.argv[2]), sys.argv[3]
start = time.perf_counter()
model = {train}
seconds = time.perf_counter() - start
print(seconds, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
{embedding}.save(output, "replace")
"""
_QLSETS_PROGRAM = _PROGRAM_TEMPLATE.format(
    setup="", train="qlsets.train(corpus, **options)", embedding="model"
)
_GENSIM_PROGRAM = _PROGRAM_TEMPLATE.format(
    setup="from gensim.models import Word2Vec",
    train="Word2Vec(corpus_file=corpus, **options)",
    embedding="qlsets.Embedding.from_gensim(model.wv)",
)
_PAIRS_PROGRAM = """
import ctypes, re, sys, qlsets
from qlsets.training.corpus import open_corpus
from qlsets.training.kernels.index import index_pairs
from qlsets.training.options import TrainOptions
def read_memory_bytes(name):
    return 1024 * int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
qlsets.train(["one two three"], min_count=1, sample=0)
with open_corpus(sys.argv[1], TrainOptions()) as corpus:
    ctypes.CDLL(None).malloc_trim(0)
    with open("/proc/self/clear_refs", "w") as file:
        file.write("5")  # reset the peak RSS
    baseline_bytes = read_memory_bytes("VmRSS")
    index, word_count = index_pairs(corpus, TrainOptions()), len(corpus.words)
pair_count = index.pair_fraction * word_count * (word_count - 1) / 2
peak_bytes = read_memory_bytes("VmHWM") - baseline_bytes
index_bytes = index.bitmap.bits.nbytes + index.calibration.cells.nbytes
print(f"{pair_count:,.0f} pairs: {peak_bytes / pair_count:.1f} bytes each at the peak,", end=" ")
print(f"and {index_bytes / pair_count:.1f} in the index")
"""
METRICS_BY_DATASET = {
    "wordsim353.tsv": "spearman",
    "simlex999.txt": "spearman",
    "questions-words.txt": "accuracy",
}
COLD_CACHE_TRAINER, SHORT_TRAINER = "calibrated, cold cache", "calibrated, 3 epochs"


@dataclass
class TrainingCase:
    corpus: str
    trainers: tuple[str, ...] = ("gensim", "calibrated", "standard")
    options: dict = field(default_factory=dict)
    seed_count: int = 1
    copy_count: int = 1
    shuffle_copies: bool = False


CASES = {
    "default": TrainingCase(
        "wikipedia", ("gensim", "calibrated", SHORT_TRAINER, "standard", "strict"), seed_count=3
    ),
    "dim=300": TrainingCase("wikipedia", options={"dim": 300}),
    "cbow": TrainingCase("wikipedia", options={"arch": "cbow"}, seed_count=3),
    "novels": TrainingCase("novels"),
    "ptb": TrainingCase(
        "ptb.train",
        ("gensim", "calibrated", COLD_CACHE_TRAINER, "standard"),
        {"tokenize": "spaces"},
        seed_count=3,
    ),
    "pairs": TrainingCase("wikipedia", ()),
    "svd": TrainingCase("wikipedia", ("svd",)),
    # Ten times the text: with the same words and pairs, then with nearly every pair new.
    "tenfold": TrainingCase("wikipedia", ("calibrated",), {"min_count": 50}, copy_count=10),
    "tenfold-shuffled": TrainingCase("wikipedia", ("calibrated",), copy_count=10, shuffle_copies=True),
}


def write_corpus(case, data_directory, path):
    with gzip.open(data_directory / "corpus" / f"{case.corpus}.txt.gz", "rt", encoding="utf-8") as file:
        lines = file.read().splitlines()
    rng = random.Random(1)
    with path.open("w", encoding="utf-8") as file:
        for copy_index in range(case.copy_count):
            for words in map(str.split, lines):
                if copy_index and case.shuffle_copies:
                    rng.shuffle(words)
                print(" ".join(words), file=file)


def convert_to_gensim_options(options):
    shared_options = {
        name: getattr(options, name) for name in ("window", "epochs", "min_count", "sample", "seed")
    }
    return shared_options | {
        "sg": int(options.arch == "skipgram"),
        "vector_size": options.dimensions,
        "negative": options.negatives,
        "alpha": options.lr,
        "workers": options.thread_count,
    }


def run_trainer(trainer, options, corpus, data_directory):
    """Train once, and return the seconds, the peak gigabytes and the three quality scores."""
    program, output, environment = _QLSETS_PROGRAM, corpus.with_name("model.qlm"), dict(os.environ)
    if trainer == "gensim":
        program, options = _GENSIM_PROGRAM, convert_to_gensim_options(TrainOptions(**options))
    else:
        options = options | ({"arch": "svd"} if trainer == "svd" else {"sampler": trainer.partition(",")[0]})
    if trainer == SHORT_TRAINER:
        options |= {"epochs": 3}
    if trainer == COLD_CACHE_TRAINER:
        environment["NUMBA_CACHE_DIR"] = tempfile.mkdtemp(dir=corpus.parent)
    command = [sys.executable, "-P", "-c", program, corpus, json.dumps(options), output]
    seconds, kibibytes = map(float, subprocess.check_output(command, env=environment).split())
    evaluate_query = qlsets.Session(output).compile("evaluate(path)")
    quality_scores = [
        evaluate_query(path=data_directory / "wordsim" / name)[column][0]
        for name, column in METRICS_BY_DATASET.items()
    ]
    return seconds, kibibytes * 1024 / 1e9, *quality_scores


def iter_results(name, case, data_directory, temporary_directory):
    corpus = temporary_directory / "corpus.txt"
    write_corpus(case, data_directory, corpus)
    if name == "pairs":
        yield (
            name,
            subprocess.check_output([sys.executable, "-P", "-c", _PAIRS_PROGRAM, corpus], text=True).strip(),
        )
    # Interleave the trainers, so that drift in machine speed affects all alike.
    runs = [
        [
            run_trainer(trainer, case.options | {"seed": seed}, corpus, data_directory)
            for trainer in case.trainers
        ]
        for seed in range(1, 1 + case.seed_count)
    ]
    means = dict(zip(case.trainers, np.mean(runs, axis=0), strict=True))
    for trainer, (seconds, gigabytes, *quality_scores) in means.items():
        ratio = f"{means['gensim'][0] / seconds:.1f}×" if "gensim" in means and trainer != "gensim" else ""
        yield (
            name,
            trainer,
            f"{seconds:.1f}",
            ratio,
            f"{gigabytes:.2f}",
            *(f"{score:.3f}" for score in quality_scores),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("cases", nargs="*", default=CASES, help=f"default: {', '.join(CASES)}")
    parser.add_argument("--without", nargs="+", default=[], metavar="TRAINER", help="trainers to skip")
    parser.add_argument("--seeds", type=int, help="runs per trainer; overrides the case's default")
    arguments = parser.parse_args()
    if unknown_cases := set(arguments.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(unknown_cases)}")
    for options in {}, {"sampler": "strict"}, {"arch": "cbow"}:  # fill the kernel cache
        qlsets.train(["one two three " * 2_000_000], epochs=1, **options)
    print(f"{get_core_count()} threads\n")
    print(
        "| Case | Trainer | Seconds | Speed-up | Peak GB | WordSim | SimLex | Analogies |\n"
        + "|---" * 8
        + "|"
    )
    with tempfile.TemporaryDirectory() as temporary_directory:
        os.environ["QLSETS_CACHE"] = temporary_directory
        for name in arguments.cases:
            trainers = tuple(trainer for trainer in CASES[name].trainers if trainer not in arguments.without)
            case = replace(
                CASES[name], trainers=trainers, seed_count=arguments.seeds or CASES[name].seed_count
            )
            for row in iter_results(name, case, arguments.data, Path(temporary_directory)):
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
