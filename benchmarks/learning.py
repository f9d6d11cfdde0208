"""Learned sets: mean average precision with 100 labels, and speed, compared with scikit-learn.

    python benchmarks/learning.py DATA        # one collection, and the speed
    python benchmarks/learning.py DATA --collections all --only quality studies

Labels come from one half of a collection, and the other half is ranked. Requires scikit-learn.
"""

import argparse
import gzip
import json
import tempfile
import time
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
from qlsets.repl.display.output import Output
from qlsets.repl.display.text import escape_controls
from qlsets.repl.shell.review import run_review
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.pipeline import make_pipeline

import qlsets

COLLECTIONS = {
    "tuned": ["agnews", "goemotions", "nber", "restaurants", "manifesto-policy"],
    "held out": ["reuters", "nlupp", "tweet-emotion", "manifesto-immigration"],
}
LABEL_COUNT, MIN_POSITIVE_COUNT, MAX_TOPIC_COUNT = 100, 30, 12
# `:review` shows at least this many characters of a text.
SHOWN_LENGTH = 1000
# The reference labels stand in for a coder of 200 random rows.
STUDY = """
T = table(path)
Sample = sample(T, 200)
label = Sample.{column} == value
Coded = join(T, table(Sample.row, label), on=row)
Learned = learn(Seeds, Coded, labels=Coded.label)
S = score(Coded, Seeds, Learned)
"""
STUDIES = [
    ("studies/manifestos.csv.gz", "crowd_econsocial_label", "Economic", "manifesto-policy", "economic"),
    ("documents/tweet-emotion.jsonl.gz", "labels", "anger", "tweet-emotion", "anger"),
]


def read_collection(directory, name):
    """Return the texts, and each topic's seed words and truth values."""
    with gzip.open(directory / "documents" / f"{name}.jsonl.gz", "rt", encoding="utf-8") as file:
        rows = [json.loads(line) for line in file]
    seeds = json.loads((directory / "documents" / f"{name}.seeds.json").read_text())
    topics = [
        (words, np.array([topic in row["labels"].split() for row in rows])) for topic, words in seeds.items()
    ]
    topics = [(words, truths) for words, truths in topics if truths.sum() >= MIN_POSITIVE_COUNT]
    return [row["text"] for row in rows], topics[:MAX_TOPIC_COUNT]


def select_labels(truths, indices):
    labels = np.full(len(truths), None)
    labels[indices] = truths[indices].tolist()
    return labels.tolist()


def simulate_review(session, texts, seeds, truths):
    """Answer `:review` with `truths`, and return the indices of the texts that it asked about."""
    shown_texts = (escape_controls(" ".join(text.split()))[:SHOWN_LENGTH] for text in texts)
    answers = dict(zip(shown_texts, truths, strict=True))

    def run_key_loop(render_lines, handle_key):
        for _ in range(LABEL_COUNT):
            handle_key("y" if answers[render_lines()[-2][-1][1][:SHOWN_LENGTH]] else "n")

    with tempfile.TemporaryDirectory() as directory:
        docs, words, labels = (Path(directory, name) for name in ("texts.json", "seeds.txt", "labels.csv"))
        docs.write_text(json.dumps([{"text": text} for text in texts]))
        words.write_text("\n".join(seeds))
        run_review(session, f'read("{words}") in "{docs}" to "{labels}"', Output(), run_key_loop)
        return np.array(session.eval("table(path).row", path=labels), int) - 1


def score_learned(session, texts, seeds, labels):
    """Return None if `learn` refuses the labels as too few."""
    try:
        return session.eval(
            "score(texts, learn(S, texts, labels=labels))", texts=texts, S=seeds, labels=labels
        )
    except qlsets.QlsError as error:
        if "label" not in error.message:
            raise
        return None


def measure_quality(session, texts, topics):
    """Return each method's average precision for each topic. Refused labels fall back to no labels."""
    features = TfidfVectorizer(sublinear_tf=True, min_df=2).fit_transform(texts)
    generator, precisions = np.random.default_rng(0), defaultdict(list)
    train_indices, test_indices = np.array_split(generator.permutation(len(texts)), 2)
    for seeds, truths in topics:
        labelled = generator.choice(train_indices, LABEL_COUNT, replace=False)
        scores = {"TF-IDF": np.zeros(len(texts))}
        if 0 < truths[labelled].sum() < LABEL_COUNT:
            classifier = LogisticRegression(alpha=0.1, class_weight="balanced").fit(
                features[labelled], truths[labelled]
            )
            scores["TF-IDF"] = classifier.decision_function(features)
        tables = {
            "seeds": session.eval("score(texts, S)", texts=texts, S=seeds),
            "no labels": session.eval("score(texts, learn(S, texts))", texts=texts, S=seeds),
        }
        train_texts = [texts[index] for index in train_indices]
        reviewed = train_indices[simulate_review(session, train_texts, seeds, truths[train_indices])]
        for method, indices in (("random", labelled), (":review", reviewed)):
            tables[method] = (
                score_learned(session, texts, seeds, select_labels(truths, indices)) or tables["no labels"]
            )
        for method, table in tables.items():
            scores[method] = np.array([degree or 0 for degree in table[table.columns[-1]]])
        for method, values in scores.items():
            precisions[method].append(average_precision_score(truths[test_indices], values[test_indices]))
    return precisions


def print_row(name, figures):
    print(f"{name:22}", "  ".join(f"{method} {figure:.3f}" for method, figure in figures.items()), flush=True)


def report_quality(arguments):
    session = qlsets.Session(arguments.vectors)
    for group, names in COLLECTIONS.items():
        rows = []
        for name in names if arguments.collections == ["all"] else set(names) & set(arguments.collections):
            precisions = measure_quality(session, *read_collection(arguments.data, name))
            rows.append({method: np.mean(values) for method, values in precisions.items()})
            print_row(name, rows[-1])
        if len(rows) > 1:
            print_row(
                f"mean, {group}", {method: np.mean([row[method] for row in rows]) for method in rows[0]}
            )


def report_studies(arguments):
    for path, column, value, collection, topic in STUDIES:
        session = qlsets.Session(arguments.vectors)
        seeds = json.loads((arguments.data / "documents" / f"{collection}.seeds.json").read_text())[topic]
        session.eval(STUDY.format(column=column), path=arguments.data / path, value=value, Seeds=seeds)
        for code in (f'S.{column} == "{value}"', "S.Seeds > 0.5", "S.label", "S.Learned, labels=S.label"):
            row = session.eval(f"summary({code})")[0]
            print_row(f"{topic}: {code}", {name: row[name] for name in ("mean", "low", "high")})
        for code in ("S.label", f'S.{column} == "{value}"'):
            print_row(f"{topic}: {code}", {"auc": session.eval(f"agreement(S.Learned, {code})")[0]["auc"]})


def measure_seconds(action):
    start = time.perf_counter()
    return action(), time.perf_counter() - start


def report_speed(arguments):
    """Times include tokenizing, which the second scoring reuses, and exclude loading the model."""
    texts, [(seeds, truths), *_] = read_collection(arguments.data, "manifesto-policy")
    labelled = np.random.default_rng(0).choice(len(texts), 200, replace=False)
    texts = (texts + read_collection(arguments.data, "manifesto-immigration")[0])[:20_000]
    labels = select_labels(np.resize(truths, len(texts)), labelled)
    with gzip.open(arguments.data / "corpus" / "wikipedia.txt.gz", "rt") as file:
        paragraphs = file.readlines()
    session = qlsets.Session(arguments.vectors)
    session.eval(
        "score(texts, learn(S, texts, labels=labels))",
        texts=paragraphs[: len(labels)],
        S=seeds,
        labels=labels,
    )

    def fit_baseline():
        vectorizer = TfidfVectorizer(sublinear_tf=True, min_df=2)
        classifier = LogisticRegression().fit(vectorizer.fit_transform(texts)[labelled], truths[labelled])
        return make_pipeline(vectorizer, classifier)

    learned_set, seconds = measure_seconds(
        lambda: session.eval("learn(S, texts, labels=labels)", texts=texts, S=seeds, labels=labels)
    )
    pipeline, baseline_seconds = measure_seconds(fit_baseline)
    print_row("learn, seconds", {"qlsets": seconds, "scikit-learn": baseline_seconds})
    actions = {
        "qlsets": lambda: session.eval("score(texts, L)", texts=paragraphs, L=learned_set),
        "qlsets again": lambda: session.eval("score(texts, L)", texts=paragraphs, L=learned_set),
        "scikit-learn": lambda: pipeline.decision_function(paragraphs),
    }
    millions = sum(len(paragraph.split()) for paragraph in paragraphs) / 1e6
    print_row(
        "score, M words/s", {name: millions / measure_seconds(action)[1] for name, action in actions.items()}
    )


REPORTS = {"quality": report_quality, "studies": report_studies, "speed": report_speed}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("vectors", nargs="?", help="by default, the bundled model")
    names = [name for names in COLLECTIONS.values() for name in names]
    parser.add_argument("--collections", nargs="+", choices=["all", *names], default=["tweet-emotion"])
    parser.add_argument("--only", nargs="+", choices=REPORTS, default=["quality", "speed"])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", qlsets.QlsWarning)
    for name in arguments.only:
        REPORTS[name](arguments)


if __name__ == "__main__":
    main()
