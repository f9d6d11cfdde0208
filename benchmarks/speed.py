"""Queries, start-up and loading, each compared with its baseline in the same run.

    python benchmarks/speed.py VECTORS          # the directory that contains glove.bin and googlenews.txt
    python benchmarks/speed.py --model bundled  # only the queries, on the bundled model
    python benchmarks/speed.py --model 3000000  # on random vectors; needs 15 GB of memory and 8 GB of disk

Run it from an installed wheel with the extra `benchmark`, on an otherwise idle machine.
"""

import argparse
import compileall
import os
import tempfile
from pathlib import Path

import loading
import numpy as np
import qlsets.repl
import queries

import qlsets


def save_random_model(word_count, path):
    matrix = np.random.default_rng(0).standard_normal((word_count, 300), np.float32)
    digits_to_letters = str.maketrans("0123456789", "abcdefghij")
    qlsets.Embedding([str(row).translate(digits_to_letters) for row in range(word_count)], matrix).save(path)


def iter_results(arguments, temporary_directory):
    path = temporary_directory / "model.qlm"
    if arguments.vectors:
        path = arguments.vectors / "glove.bin"
    elif arguments.model == "bundled":
        qlsets.Session().model.save(path)
    else:
        save_random_model(int(arguments.model), path)
    model = qlsets.load(path)
    keyed_vectors = model.to_gensim()
    yield from queries.benchmark_nearest_process(path, keyed_vectors, temporary_directory)
    if arguments.vectors:
        yield from queries.benchmark_startup()
        for label, name in loading.FILES_BY_LABEL.items():
            yield f"{label} (`{name}`)", "gensim", *loading.measure_first_load(arguments.vectors / name)
    yield from queries.benchmark_warm_queries(model, keyed_vectors)
    yield from queries.benchmark_batch(model, keyed_vectors)


def format_duration(seconds):
    unit, factor = ("s", 1) if seconds >= 0.1 else ("ms", 1e3) if seconds >= 1e-4 else ("µs", 1e6)
    return f"{seconds * factor:.3g} {unit}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    model_group = parser.add_mutually_exclusive_group(required=True)
    model_group.add_argument("vectors", nargs="?", type=Path)
    model_group.add_argument("--model", help='"bundled", or the word count of a random model')
    arguments = parser.parse_args()
    for package in (qlsets, qlsets.repl):  # an installed package has bytecode, as the baselines do
        compileall.compile_dir(package.__path__[0], quiet=1)
    print("| Task | Baseline | qlsets | Baseline time | Speed-up |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as temporary_directory:
        os.environ["QLSETS_CACHE"] = temporary_directory
        for label, baseline_name, qlsets_seconds, baseline_seconds in iter_results(
            arguments, Path(temporary_directory)
        ):
            speedup = baseline_seconds / qlsets_seconds
            ratio = f"{speedup:,.{0 if speedup > 20 else 1}f}×"
            comparison = ratio if speedup > 1 else f"{1 / speedup:.2f}× its time"
            durations = f"{format_duration(qlsets_seconds)} | {format_duration(baseline_seconds)}"
            print(f"| {label} | {baseline_name} | {durations} | {comparison} |", flush=True)


if __name__ == "__main__":
    main()
