"""Coverage and variance of `summary(x, labels=)` with 200 random labels, on the English collections.

    python benchmarks/corrected_means.py DATA [--learn] [--repetitions N]

x is the degree in each label's seeds or, with --learn, in a set that is learned from each sample's labels.
"""

import argparse
import gzip
import json
import warnings
from pathlib import Path

import numpy as np

import qlsets
from qlsets.analysis.prediction_powered import check_random_sample, estimate_label_mean

LABEL_COUNT, MIN_POSITIVE_COUNT, RARE_PREVALENCE = 200, 30, 0.02
# The randomness check costs more than the estimate, so it runs on this many samples of each label.
CHECKED_SAMPLE_COUNT = 20


def iter_tasks(session, path):
    """Yield the texts, the seeds and the true labels of each topic."""
    with gzip.open(path, "rt", encoding="utf-8") as file:
        rows = [json.loads(line) for line in file]
    documents = qlsets.Table.from_columns(text=[row["text"] for row in rows])
    for topic, words in json.loads(
        path.with_name(path.name.replace("jsonl.gz", "seeds.json")).read_text()
    ).items():
        truth = np.array([topic in row["labels"].split() for row in rows], float)
        seeds = [word for word in words if word in session.model]
        if seeds and truth.sum() >= MIN_POSITIVE_COUNT:
            yield documents, seeds, truth


def score_documents(session, expression, **bindings):
    table = session.eval(f"score(D, {expression})", **bindings)
    return np.array(table[table.columns[-1]], float)


def simulate_samples(session, documents, seeds, truth, arguments, generator):
    """Return the prevalence, the coverage, both estimators' relative variances and the refusal rate."""
    x, prevalence = score_documents(session, "S", D=documents, S=seeds), truth.mean()
    seed_degrees, results, refusals = x, [], []
    for repetition in range(arguments.repetitions):
        rows = generator.choice(len(truth), LABEL_COUNT, replace=False)
        labels = np.full(len(truth), np.nan)
        labels[rows] = truth[rows]
        if arguments.learn:
            table = qlsets.Table.from_columns(label=labels)
            try:
                x = score_documents(session, "learn(S, D, labels=L.label)", D=documents, S=seeds, L=table)
            except qlsets.QlsError:
                # Too few labels are true to learn from, so a user would keep the seeds.
                x = seed_degrees
        if repetition < CHECKED_SAMPLE_COUNT:
            try:
                check_random_sample([(x, labels)], "x")
                refusals.append(False)
            except qlsets.QlsError:
                refusals.append(True)
        results.append((truth[rows].mean(), *estimate_label_mean(x, labels, is_binary=True)))
    label_means, means, low, high = np.array(results).T
    variances = (((values - prevalence) ** 2).mean() / truth.var() for values in (label_means, means))
    return prevalence, ((low <= prevalence) & (prevalence <= high)).mean(), *variances, np.mean(refusals)


def print_results(name, results):
    _, coverage, label_variances, variances, refusals = results.T
    ratios = label_variances / variances
    print(
        f"{name}, {len(results)} labels: coverage {coverage.mean():.3f}",
        f"({coverage.min():.3f} to {coverage.max():.3f}; {(coverage < 0.93).sum()} below 0.93,",
        f"{(coverage > 0.97).sum()} above 0.97); variance of the labels alone over the corrected:",
        f"pooled {label_variances.sum() / variances.sum():.2f},",
        f"median {np.median(ratios):.2f}, minimum {ratios.min():.2f}, {(ratios < 1).sum()} below 1;",
        f"refused {refusals.mean():.3f}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--learn", action="store_true")
    parser.add_argument("--repetitions", type=int, default=300)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", qlsets.QlsWarning)
    session, generator = qlsets.Session(), np.random.default_rng(1)
    paths = [
        path for path in sorted(arguments.data.glob("documents/*.jsonl.gz")) if "german" not in path.name
    ]
    tasks = (task for path in paths for task in iter_tasks(session, path))
    results = np.array([simulate_samples(session, *task, arguments, generator) for task in tasks])
    print_results("all", results)
    print_results(f"prevalence below {RARE_PREVALENCE}", results[results[:, 0] < RARE_PREVALENCE])


if __name__ == "__main__":
    main()
