"""Document scoring: quality on labelled collections, and speed and memory compared with other libraries.

    python benchmarks/documents.py DATA glove.bin [--only quality baseline scale speed counting memory]

With --quick, `speed` times only the raw prose as paragraphs, and no other library.
Without a vector file, the bundled model is used. Requires gensim, pandas, scikit-learn and liwc.
"""

import argparse
import csv
import gzip
import json
import random
import re
import subprocess
import sys
import tempfile
import time
import warnings
from collections import Counter, defaultdict
from functools import partial
from itertools import permutations
from pathlib import Path

import numpy as np
lazy import liwc
lazy from sklearn.feature_extraction.text import CountVectorizer
lazy from sklearn.metrics import average_precision_score, f1_score

import qlsets

FIRST_QUERY_LISTS = {
    "Money": ["money", "cash", "wage", "debt", "tax"],
    "Fear": ["fear", "afraid", "panic", "dread"],
}
SECOND_QUERY_LISTS = {"Sea": ["ship", "sea", "sailor", "port"], "War": ["war", "army", "battle"]}
# A topic, or a pair of them, is evaluated only if it has at least this many documents.
MIN_DOCUMENT_COUNT = 10
COLLECTIONS = """
    agnews goemotions nber restaurants manifesto-policy reuters nlupp tweet-emotion manifesto-immigration
""".split()  # noqa: SIM905


def measure_seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def create_session(arguments):
    return qlsets.Session(arguments.vectors)


def read_wikipedia(arguments):
    with gzip.open(arguments.data / "corpus" / "wikipedia.txt.gz", "rt") as file:
        return [line for line in file if line.strip()]


def read_raw_prose(arguments):
    """Return news, comments and a novel with case and punctuation intact, one text per line."""
    texts = []
    for name in ("reuters", "agnews", "goemotions"):
        with gzip.open(arguments.data / "documents" / f"{name}.jsonl.gz", "rt") as file:
            texts += [json.loads(line)["text"] for line in file]
    with gzip.open(arguments.data / "corpus" / "moby-dick.txt.gz", "rt") as file:
        texts += file.read().split("\n\n")
    return [" ".join(text.split()) + "\n" for text in texts if text.strip()]


def iter_tasks(label_masks, include_pairs):
    """Yield each query, its topics, its expected mask, and functions to combine keyword rates and cosines."""
    for a in label_masks:
        yield "A", a, a, label_masks[a], lambda x, _: x, lambda x, _: x
    for a, b in permutations(label_masks, 2) if include_pairs else ():
        intersection_mask, difference_mask = label_masks[a] & label_masks[b], label_masks[a] & ~label_masks[b]
        if (
            min(intersection_mask.sum(), difference_mask.sum(), (label_masks[b] & ~label_masks[a]).sum())
            >= MIN_DOCUMENT_COUNT
        ):
            if a < b:
                yield "A & B", a, b, intersection_mask, np.minimum, np.add
            yield "A - B", a, b, difference_mask, lambda x, y: x * (y == 0), lambda x, y: x - y / 2


def benchmark_quality(arguments, _):
    session = create_session(arguments)
    for name in COLLECTIONS:
        path = arguments.data / "documents" / f"{name}.jsonl.gz"
        seeds = json.loads(path.with_name(f"{name}.seeds.json").read_text())
        seeds = {
            topic: known_words
            for topic, words in seeds.items()
            if (known_words := [word for word in words if word in session.model])
        }
        labels = session.eval("score(path, <the>, method=count)", path=str(path))["labels"]
        label_masks = {topic: np.array([topic in (cell or "").split() for cell in labels]) for topic in seeds}
        label_masks = {
            topic: expected_mask
            for topic, expected_mask in label_masks.items()
            if expected_mask.sum() >= MIN_DOCUMENT_COUNT
        }

        def score_documents(query, path=str(path), **lists):
            table = session.eval(f"score(path, {query})", path=path, **lists)
            return np.nan_to_num(np.array(table[table.columns[-1]], float), nan=-1)

        keyword_rates = {topic: score_documents("A, method=count", A=seeds[topic]) for topic in label_masks}
        cosines = {topic: score_documents("mean(A)", A=seeds[topic]) for topic in label_masks}
        metrics = defaultdict(lambda: defaultdict(list))
        for task, a, b, expected_mask, combine_rates, combine_cosines in iter_tasks(
            label_masks, name == "reuters"
        ):
            degrees = score_documents(task, A=seeds[a], B=seeds[b])
            metrics[task]["qlsets"].append(average_precision_score(expected_mask, degrees))
            metrics[task]["keywords"].append(
                average_precision_score(expected_mask, combine_rates(keyword_rates[a], keyword_rates[b]))
            )
            metrics[task]["mean vector"].append(
                average_precision_score(expected_mask, combine_cosines(cosines[a], cosines[b]))
            )
            metrics[task]["F1 at 0.5"].append(f1_score(expected_mask, degrees > 0.5, zero_division=0))
        for task, method_metrics in metrics.items():
            print(
                f"{name}, {task}:",
                ", ".join(f"{method} {np.mean(values):.3f}" for method, values in method_metrics.items()),
            )


def benchmark_baseline(arguments, _):
    """Print the fraction of news items above 0.5 for ever longer samples of Hu and Liu's positive words."""
    session, path = create_session(arguments), arguments.data / "documents" / "agnews.jsonl.gz"
    words = session.eval("read(path)", path=str(arguments.data / "dictionaries" / "positive-words.txt"))
    for step in (100, 20, 4, 1):
        seed_words = list(words)[::step]
        degrees = np.array(session.eval("score(path, A)", path=str(path), A=seed_words)["A"], float)
        print(f"{len(seed_words):,} positive words: {np.mean(degrees > 0.5):.1%} of AG News is above 0.5")


def benchmark_scale(arguments, _):
    """Correlate each manifesto's mean score with the mean crowd rating of its economic sentences."""
    seeds = json.loads((arguments.data / "documents" / "manifesto-policy.seeds.json").read_text())
    table = create_session(arguments).eval(
        "Axis = mean(Right) - mean(Left); score(path, Right, Left, Axis)",
        path=str(arguments.data / "studies" / "manifestos.csv.gz"),
        Right=seeds["right"],
        Left=seeds["left"],
    )
    frame = table.to_pandas()
    frame["rating"] = frame.crowd_econsocial_mean.where(frame.crowd_econsocial_label == "Economic")
    means = frame.groupby(["party", "year"])[["Right", "Left", "Axis", "rating"]].mean()
    for method, scores in ("difference of degrees", means.Right - means.Left), ("mean vectors", means.Axis):
        print(f"{len(means)} manifestos, {method}: r = {scores.corr(means.rating):.2f}")


def write_documents(directory, lines, include_posts):
    """Write `lines` as paragraphs and, with `include_posts`, as rows of 20 words. Return the word count."""
    (directory / "paragraphs.txt").write_text("".join(lines))
    if not include_posts:
        return sum(len(line.split()) for line in lines)
    words = "".join(lines).split()
    posts = [
        (str(index), "2024-01-01", " ".join(words[index : index + 20])) for index in range(0, len(words), 20)
    ]
    with (directory / "posts.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("id", "date", "text"), *posts])
    with (directory / "posts.jsonl").open("w") as file:
        file.writelines(json.dumps({"id": id, "date": date, "text": text}) + "\n" for id, date, text in posts)
    return len(words)


def benchmark_speed(arguments, directory):
    # A new process includes the cost of every import and first call, as a user's does.
    code = f"""import qlsets, sys, time
session = qlsets.Session(*sys.argv[2:])
session.model
for query in ("Money, Fear", "Sea & War", "Money, method=count", "Sea, method=count"):
    start = time.perf_counter()
    session.eval(f"score(path, {{query}})", path=sys.argv[1], **{FIRST_QUERY_LISTS | SECOND_QUERY_LISTS})
    print(time.perf_counter() - start)"""
    prose = read_raw_prose(arguments)
    vector_paths = [arguments.vectors.resolve()] if arguments.vectors else []
    post_names = [] if arguments.quick else ["posts.csv", "posts.jsonl"]
    rows = [
        ("raw prose", prose, ["paragraphs.txt"]),
        ("raw prose, nine times over", prose * 9, ["paragraphs.txt", *post_names]),
    ]
    if not arguments.quick:
        rows.append(("Wikipedia in lower case", read_wikipedia(arguments), ["paragraphs.txt", "posts.csv"]))
    for source, lines, names in rows:
        word_count = write_documents(directory, lines, include_posts=len(names) > 1)
        print(f"{source}: {word_count:,} words")
        for name in names:
            command = [sys.executable, "-c", code, directory / name, *vector_paths]
            # The best of two runs, since the first may compile the kernels. In `directory`, a checkout in the
            # working directory cannot shadow the installed qlsets.
            runs = [subprocess.check_output(command, cwd=directory).split() for _ in range(2)]
            first_seconds, *later_seconds = np.array(runs, float).min(axis=0)
            ratio_template = "another query {:.0f}×, a first count {:.1f}×, another count {:.0f}×"
            print(f"  {name}: {word_count / first_seconds / 1e6:.1f} million words a second;", end=" ")
            print(ratio_template.format(*(first_seconds / seconds for seconds in later_seconds)))
    if not arguments.quick:
        benchmark_peers(arguments, prose)


def benchmark_peers(arguments, prose):
    vectors = create_session(arguments).model.to_gensim()
    vectorizer = CountVectorizer(vocabulary=[*FIRST_QUERY_LISTS["Money"], *FIRST_QUERY_LISTS["Fear"]])

    def score_with_gensim(sample):
        return [
            vectors.n_similarity(line.split(), seeds)
            for line in sample
            for seeds in FIRST_QUERY_LISTS.values()
        ]

    sample = prose[::5]
    for peer, action in (
        ("gensim's n_similarity", score_with_gensim),
        ("CountVectorizer", vectorizer.transform),
    ):
        rate = len("".join(sample).split()) / measure_seconds(partial(action, sample))
        print(f"{peer}, on raw prose: {rate / 1e6:.2f} million words a second")


def benchmark_counting(arguments, directory):
    """Time a synthetic LIWC-sized dictionary of the most frequent words, and evaluate VADER on its tweets."""
    lines, rng = read_wikipedia(arguments), random.Random(0)
    frequent_words = [word for word, _ in Counter("".join(lines[:20_000]).split()).most_common(6000)]
    stems = set(sorted(frequent_words, key=len)[3000:])
    entries = [
        "\t".join([word + "*" * (word in stems), *map(str, rng.sample(range(1, 71), rng.randint(1, 4)))])
        for word in frequent_words
    ]
    (directory / "large.dic").write_text(
        "\n".join(["%", *(f"{number}\tc{number}" for number in range(1, 71)), "%", *entries])
    )
    (directory / "docs.txt").write_text("".join(lines))
    session, code = (
        create_session(arguments),
        f'score("{directory}/docs.txt", dictionary("{directory}/large.dic"), method=count)',
    )
    qlsets_rate = len("".join(lines).split()) / measure_seconds(lambda: session.eval(code))
    parse_token, sample = liwc.load_token_parser(directory / "large.dic")[0], lines[:10_000]
    seconds = measure_seconds(
        lambda: [
            Counter(category for word in re.findall(r"\w+", line) for category in parse_token(word))
            for line in sample
        ]
    )
    liwc_rate = len("".join(sample).split()) / seconds
    print(f"70 categories: {qlsets_rate / 1e6:.1f} million words a second; liwc {liwc_rate / 1e6:.2f}")

    tweets_path = arguments.data / "documents" / "vader-tweets.tsv.gz"
    [vader_path] = (arguments.data / "dictionaries").glob("vader*")
    for options in ("negation=false", "negation=true"):
        table = session.eval(
            f'score("{tweets_path}", dictionary("{vader_path}"), column=3, header=false, {options})'
        )
        ratings, scores = (np.nan_to_num(np.array(table[table.columns[index]], float)) for index in (1, -1))
        print(f"VADER's lexicon on its tweets, {options}: r = {np.corrcoef(ratings, scores)[0, 1]:.3f}")


def benchmark_memory(arguments, directory):
    text = "".join(read_wikipedia(arguments))
    with (directory / "large.txt").open("w") as file:
        file.writelines([text] * 11)
    word_count, text = 11 * len(text.split()), ""
    load = f'load "{arguments.vectors}"; ' * bool(arguments.vectors)
    query = f'{load}search("{directory}/large.txt", <money, cash, debt> & <fear, panic>)'
    # Use an intermediate process, because a child inherits its parent's peak RSS.
    code = """import resource, subprocess, sys
subprocess.check_output(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
    start = time.perf_counter()
    peak_kibibytes = int(
        subprocess.check_output(
            [sys.executable, "-c", code, Path(sys.executable).with_name("qlsets"), "-e", query]
        )
    )
    print(
        f"{word_count:,} words: {time.perf_counter() - start:.1f} s, "
        f"and at most {peak_kibibytes / 1024:.0f} MB"
    )


def main():
    benchmarks = {
        "quality": benchmark_quality,
        "baseline": benchmark_baseline,
        "scale": benchmark_scale,
        "speed": benchmark_speed,
        "counting": benchmark_counting,
        "memory": benchmark_memory,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("vectors", type=Path, nargs="?")
    parser.add_argument("--only", nargs="+", choices=list(benchmarks), default=list(benchmarks))
    parser.add_argument("--quick", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", qlsets.QlsWarning)
    for name in arguments.only:
        with tempfile.TemporaryDirectory() as directory:
            benchmarks[name](arguments, Path(directory))


if __name__ == "__main__":
    main()
