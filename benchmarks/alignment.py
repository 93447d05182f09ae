"""All pairs of distinct sessions of 5 to 40 views: cb.similarity beside sequenzo, pyopal and RapidFuzz.

    python benchmarks/alignment.py [DATA] [--sessions 4000] [--threads 1]

DATA is a folder with clickstreams/*.csv.gz, which are run after the random cases. sequenzo and pyopal are given Li's
scores, and must get our results. pyopal takes only small alphabets, and RapidFuzz only unit costs.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from measure import on_threads, print_table, run
from peers import peer_python

import clickbraid as cb
from clickbraid.tables.distinct import encode
from clickbraid.tables.views import session_runs

SHORTEST, LONGEST = 5, 40
RANDOM_PAGES = 20, 200, 3_000
PYOPAL_PAGES = 26
OURS = "li2009", "li2009, timed", "default", "default, timed"


def random_views(sessions, pages):
    """Pages three levels deep, viewed as often as Zipf's law has it."""
    random = np.random.default_rng(0)
    session = np.repeat(np.arange(sessions), random.integers(SHORTEST, LONGEST + 1, sessions))
    shares = 1 / np.arange(1, pages + 1)
    names = [f"/section{page % 7}/topic{page % 5}/page{page}" for page in range(pages)]
    return pl.DataFrame({"session": session, "page": random.choice(names, len(session), p=shares / shares.sum())})


def real_views(file, sessions):
    paths = pl.read_csv(file, schema_overrides={"page": pl.String}).group_by("session", maintain_order=True).agg("page")
    paths = paths.filter(pl.col("page").list.len().is_between(SHORTEST, LONGEST)).unique("page", maintain_order=True)
    return paths.head(sessions).explode("page")


def write_case(views, folder):
    """Viewing times are random, so that every case has them."""
    seconds = np.random.default_rng(0).lognormal(3, 1, len(views)).astype(int).cumsum()
    views.with_columns(time=pl.from_epoch(pl.Series(seconds), "s")).write_parquet(folder / "views.parquet")
    codes, pages = encode(views["page"])
    np.save(folder / "codes.npy", codes)
    np.save(folder / "offsets.npy", session_runs(views).offsets)
    np.save(folder / "scores.npy", 20 * cb.similarity(pages.to_frame().with_row_index("session")))


def race(name, views, threads):
    pages = views["page"].n_unique()
    peers = ["sequenzo", "pyopal"] if pages <= PYOPAL_PAGES else ["sequenzo"]
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        write_case(views, Path(folder))
        for tool in *OURS, "RapidFuzz", *peers:
            python = peer_python() if tool in peers else sys.executable
            usage = run([python, Path(__file__).with_name("run_aligner.py"), tool, folder], on_threads(threads))
            results[tool] = {**json.loads(usage.output), "peak": usage.peak_bytes}
    for peer in peers:
        np.testing.assert_allclose(results[peer]["scores"], results["li2009"]["scores"], atol=0.01, err_msg=peer)
    print(f"{name}: {views['session'].n_unique():,} sessions on {pages:,} pages, threads: {threads}\n")
    print_table(
        [
            {
                "tool": tool,
                "seconds": own["seconds"],
                "billion cells/s": len(views) ** 2 / 2e9 / own["seconds"],
                "peak MB": own["peak"] >> 20,
                **{f"× {other}": results[other]["seconds"] / own["seconds"] for other in [*peers, "RapidFuzz"]},
            }
            for tool, own in results.items()
        ]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--sessions", type=int, default=4_000)
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    for pages in RANDOM_PAGES:
        race("Random", random_views(args.sessions, pages), args.threads)
    for file in sorted(args.data.glob("clickstreams/*.csv.gz")) if args.data else []:
        race(file.name.split(".")[0], real_views(file, args.sessions), args.threads)


if __name__ == "__main__":
    main()
