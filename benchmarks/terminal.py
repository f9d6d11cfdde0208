"""Times the REPL's first prompt, completion and the printing of a long table.

Usage: python benchmarks/terminal.py MODEL
"""

import argparse
import os
import statistics
import tempfile
import time
from functools import partial

import pexpect
from qlsets.repl.editor.highlighting import highlight_input
from qlsets.repl.shell.commands import complete_input
from queries import QLSETS, measure_process_seconds

import qlsets

INPUTS = [
    "member(orange, Color & Fruit)",
    "Pet = <cat, dog, hamster, axolotl, zzyzx, éclair, 東京>",
    "find 20 w where member(w, Fruit) < 0.4 by cos(w, quintessential - strawberry)",
    'train "./" as news with arch=cbow, dim=100',
]


def time_call(function, text):
    start_time = time.perf_counter()
    function(text)
    return time.perf_counter() - start_time


def time_first_prompt(model):
    with tempfile.TemporaryDirectory() as directory:
        environment = {**os.environ, "TERM": "xterm", "QLSETS_HISTORY": f"{directory}/history"}
        start_time = time.perf_counter()
        child = pexpect.spawn(QLSETS, ["-m", model], env=environment)
        child.expect("qls>")
        elapsed = time.perf_counter() - start_time
        child.close()
    return elapsed


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    model = parser.parse_args().model

    print(f"first prompt: {statistics.median(time_first_prompt(model) for _ in range(5)):.3f} s")

    session = qlsets.Session(model)
    word_count = len(session.model)
    complete_text = partial(complete_input, session.state)
    print(f"{word_count:,} words; index built in {time_call(complete_text, 'a'):.3f} s")
    prefixes = [text[:end] for text in INPUTS for end in range(1, len(text) + 1)]
    for name, function in {"completion": complete_text, "highlighting": highlight_input}.items():
        milliseconds = [1000 * time_call(function, text) for text in prefixes]
        median, maximum = statistics.median(milliseconds), max(milliseconds)
        print(f"{name} at {len(prefixes)} keys: median {median:.1f} ms, max {maximum:.1f} ms")

    commands = [[QLSETS, "-m", model, "-f", name, "-e", "nearest(red, 100000)"] for name in ("table", "csv")]
    print("100,000 rows: table {:.2f} s, csv {:.2f} s".format(*measure_process_seconds(*commands, repeats=3)))


if __name__ == "__main__":
    main()
