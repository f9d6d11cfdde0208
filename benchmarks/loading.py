"""The first load of a text and of a binary model, compared with gensim. `speed.py` prints the results.

Each load runs in a new process with an empty cache. The qlsets time includes importing the readers, and
writing and syncing the cache. The gensim time excludes its import.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

FILES_BY_LABEL = {"first load of a text file": "googlenews.txt", "first load of a binary file": "glove.bin"}
_PROGRAM_TEMPLATE = """
import sys, time
{setup}
path = sys.argv[1]
start = time.perf_counter()
model = {load}
print(time.perf_counter() - start, len(model), model["king"].tobytes().hex())
"""
_QLSETS_PROGRAM = _PROGRAM_TEMPLATE.format(setup="import qlsets", load="qlsets.load(path)")
_GENSIM_PROGRAM = _PROGRAM_TEMPLATE.format(
    setup="from gensim.models import KeyedVectors",
    load="KeyedVectors.load_word2vec_format(path, binary=path.endswith('.bin'))",
)


def _run_program(code: str, path: Path) -> tuple[float, list[str]]:
    with tempfile.TemporaryDirectory() as cache_directory:
        environment = os.environ | {"QLSETS_CACHE": cache_directory}
        output = subprocess.check_output([sys.executable, "-P", "-c", code, path], env=environment, text=True)
    seconds, *result = output.split()
    return float(seconds), result


def measure_first_load(path: Path, run_count: int = 5) -> tuple[float, float]:
    """Return the median seconds that qlsets and gensim take to load the uncached word2vec file `path`."""
    qlsets_runs, gensim_runs = zip(
        *[
            (_run_program(_QLSETS_PROGRAM, path), _run_program(_GENSIM_PROGRAM, path))
            for _ in range(run_count)
        ],
        strict=True,
    )
    if qlsets_runs[0][1] != gensim_runs[0][1]:
        raise AssertionError(f"qlsets and gensim read {path} differently")
    return statistics.median(seconds for seconds, _ in qlsets_runs), statistics.median(
        seconds for seconds, _ in gensim_runs
    )
