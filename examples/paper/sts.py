"""The STS table: Pearson's r x 100 between each method and human ratings, for each year.

Run data/downstream/get_transfer_data.bash in https://github.com/facebookresearch/SentEval and pass its STS
directory. A directory per year, of .tsv files with the columns text, text and rating, also works.
"""

import argparse
import sys
import warnings
from pathlib import Path

import numpy as np

import qlsets
from qlsets.analysis.similarity.pairs import compute_similarities_by_method
from qlsets.io.reading import open_text


def read_lines(path):
    with open_text(path) as file:
        return [line.rstrip("\n") for line in file]


def read_year(directory):
    """Return each subset's rows of text, text and rating, without the unrated pairs."""
    subsets = [
        [line.split("\t") for line in read_lines(path) if line] for path in sorted(directory.glob("*.tsv"))
    ]
    for path in sorted(directory.glob("STS.input.*.txt")):
        ratings = read_lines(path.with_name(path.name.replace(".input.", ".gs.")))
        rows = zip(read_lines(path), ratings, strict=True)
        subsets.append([[*line.split("\t")[:2], rating] for line, rating in rows if rating.strip()])
    return subsets


def read_years(directory):
    years = {
        year.name[:5].upper(): read_year(year) for year in sorted(directory.glob("[sS][tT][sS][0-9][0-9]*"))
    }
    if not years or not all(years.values()):
        raise qlsets.QlsError(
            f"{directory} must contain a directory of rated pairs for each year, such as STS12"
        )
    return years


def score_pairs(model, pairs, angle):
    if model.is_contextual:
        return compute_similarities_by_method(model, pairs, angle=angle)
    # The paper skips a word that the model lacks as written, whereas qlsets also tries other spellings.
    known_words = {
        word
        for word in {word for pair in pairs for text in pair for word in text.split()}
        if word in model.words
    }
    filtered_pairs = [
        [[word for word in text.split() if word in known_words] for text in pair] for pair in pairs
    ]
    paper_scores = compute_similarities_by_method(
        model, filtered_pairs, ["jaccard", "mean", "dynamax", "bertscore"], angle=angle
    )
    return compute_similarities_by_method(model, pairs, ["subspace"], "spaces") | paper_scores


def average_correlations(subsets, scores):
    """Return the unweighted mean of the subsets' correlations, and their mean weighted by size."""
    correlations = []
    for rows in subsets:
        score_rating_pairs = np.array([(next(scores), float(rating)) for _, _, rating in rows])
        correlations.append(
            100 * np.corrcoef(score_rating_pairs[~np.isnan(score_rating_pairs[:, 0])].T)[0, 1]
        )
    return np.mean(correlations), np.average(correlations, weights=[len(rows) for rows in subsets])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", help="a vector file, gensim:NAME or hf:NAME")
    parser.add_argument("sts", type=Path, help="the directory that contains a subdirectory per year")
    parser.add_argument("--angle", type=float, default=60, help="for jaccard; 60 gives the paper's figures")
    arguments = parser.parse_args()
    warnings.showwarning = lambda message, *_: print(message, file=sys.stderr)
    try:
        years = read_years(arguments.sts)
        pairs = [row[:2] for subsets in years.values() for rows in subsets for row in rows]
        scores = score_pairs(qlsets.load(arguments.model), pairs, arguments.angle)
    except qlsets.QlsError as error:
        parser.error(str(error))
    print(f"{len(pairs):,} pairs; mean over subsets (weighted by size)")
    print(f"{'':<10}" + "".join(f"{name:>13}" for name in [*years, "mean"]))
    for method, values in scores.items():
        score_iterator = iter(values)
        cells = [average_correlations(subsets, score_iterator) for subsets in years.values()]
        cells.append(np.mean(cells, axis=0))
        print(
            f"{method:<10}"
            + "".join(
                f"{unweighted_mean:>6.1f} ({weighted_mean:4.1f})" for unweighted_mean, weighted_mean in cells
            )
        )


if __name__ == "__main__":
    main()
