"""Align all pairs of a case with one tool, in that tool's environment. Started by alignment.py.

Prints JSON: the `seconds` of the best of a few calls and, where the tool can compute them, Li's `scores` for the first
session. The peers' clocks leave out building their input and substitution matrix; ours covers the whole call.
"""

import contextlib
import json
import os
import string
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

GAP, MATCH = 10, 20
REPEATS, ENOUGH_SECONDS = 4, 3
THREADS = int(os.environ["OMP_NUM_THREADS"])
clock = time.process_time if THREADS == 1 else time.perf_counter  # Other work on the machine doesn't add to the first.


def clickbraid(folder, sequences, *, measure, timed):
    import polars as pl

    import clickbraid as cb

    views = pl.read_parquet(folder / "views.parquet").drop([] if timed else "time")
    cb.similarity(views.head(100), measure=measure)
    shorter = np.minimum(len(sequences[0]), list(map(len, sequences)))
    comparable = measure == "li2009" and not timed
    return (
        lambda: cb.similarity(views, measure=measure),
        lambda matrix: matrix[0] * MATCH * shorter if comparable else None,
    )


def sequenzo(folder, sequences):
    import pandas as pd
    from sequenzo import SequenceData, get_distance_matrix

    costs = MATCH - np.load(folder / "scores.npy").astype(float)
    lengths = np.array(list(map(len, sequences)))
    states = np.array([np.pad(codes + 1, (0, lengths.max() - len(codes))) for codes in sequences])
    table = pd.DataFrame(np.maximum(states, 1)).rename(columns=str)
    names, colours = list(range(1, len(costs) + 1)), ["black"] * len(costs)
    data = SequenceData(table.reset_index(), list(table), names, id_col="index", custom_colors=colours)
    # 0 ends a sequence. Its own padding is a state, which would slow it and change the result.
    data.seqdata[:] = states
    return (
        lambda: get_distance_matrix(data, method="OM", sm=costs, indel=float(GAP + MATCH / 2)),
        lambda distances: MATCH / 2 * (lengths[0] + lengths) - np.asarray(distances)[0],
    )


def pyopal(folder, sequences):
    from pyopal import Aligner, Database
    from scoring_matrices import ScoringMatrix

    scores = np.load(folder / "scores.npy").round().astype(int)
    unit = int(np.gcd(np.gcd.reduce(scores.ravel()), GAP))  # Small scores stay in its narrowest lanes for longest.
    alphabet = string.ascii_uppercase[: len(scores)]
    aligner = Aligner(ScoringMatrix((scores // unit).tolist(), alphabet=alphabet), GAP // unit, GAP // unit)
    texts = ["".join(alphabet[code] for code in codes) for codes in sequences]
    database = Database(texts, alphabet=alphabet)

    def call():
        matrix = np.zeros((len(texts), len(texts)), np.float32)

        def fill(row):
            matrix[row, row:] = [hit.score for hit in aligner.align(texts[row], database, algorithm="nw", start=row)]

        with ThreadPoolExecutor(THREADS) as pool:
            list(pool.map(fill, range(len(texts))))
        return matrix

    return call, lambda matrix: matrix[0] * unit


def rapidfuzz(folder, sequences):
    from rapidfuzz.distance import Levenshtein
    from rapidfuzz.process import cdist

    texts = ["".join(map(chr, codes)) for codes in sequences]
    return lambda: cdist(texts, texts, scorer=Levenshtein.distance, workers=THREADS), lambda matrix: None


TOOLS = {
    "li2009": partial(clickbraid, measure="li2009", timed=False),
    "li2009, timed": partial(clickbraid, measure="li2009", timed=True),
    "default": partial(clickbraid, measure="default", timed=False),
    "default, timed": partial(clickbraid, measure="default", timed=True),
    "sequenzo": sequenzo,
    "pyopal": pyopal,
    "RapidFuzz": rapidfuzz,
}


def main(tool, folder):
    sequences = np.split(np.load(folder / "codes.npy"), np.load(folder / "offsets.npy")[1:-1])
    seconds = []
    with contextlib.redirect_stdout(sys.stderr):
        call, first_scores = TOOLS[tool](folder, sequences)
        while len(seconds) < REPEATS and sum(seconds) < ENOUGH_SECONDS:
            start = clock()
            matrix = call()
            seconds.append(clock() - start)
            scores = first_scores(matrix)
            del matrix
    print(json.dumps({"seconds": min(seconds), "scores": None if scores is None else scores.tolist()}))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
