"""Li's Figures 13 and 14 redrawn with our default beside his three methods, and a race on a million views.

    python benchmarks/clustering_methods.py DATA [-o out/clustering_methods.html]

DATA is a folder with clickstreams/eshop.csv.gz. Larger inputs are its sessions drawn again, with some pages changed.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from measure import print_table, run
from peers import NO_TRACKING, peer_python
from plotly.colors import qualitative
from plotly.subplots import make_subplots

import clickbraid as cb

METHODS = "kmeans", "rock", "wscbis", "auto"
FIGURE_13_SESSIONS, FIGURE_13_SAMPLE = range(1_000, 8_001, 1_000), 150
LI_SESSIONS, LI_CLUSTERS = 57_245, 10
RACE_VIEWS = 1_000_000
CHANGED_SHARE = 0.1


def eshop_like(eshop, sessions):
    """A changed view takes another's page from its own category, so that a session drawn twice is seldom the same."""
    paths = eshop.group_by("session", maintain_order=True).agg("page").select("page")
    views = paths.sample(sessions, with_replacement=True, seed=0).with_row_index("session").explode("page")
    random = np.random.default_rng(0)
    other = pl.col("page").shuffle(seed=0).over(pl.col("page").str.split("/").list.get(1))
    return views.with_columns(
        page=pl.when(random.random(len(views)) < CHANGED_SHARE).then(other).otherwise("page"),
        time=pl.from_epoch(pl.Series(random.lognormal(3, 1, len(views)).astype(int).cumsum()), "s"),
    )


def cluster(views, method, sample_size=None):
    start = time.perf_counter()
    labels = cb.Clusterer(LI_CLUSTERS, method=method, sample_size=sample_size).fit_predict(views)["cluster"]
    return time.perf_counter() - start, labels


def figure_13(eshop):
    """As in the paper, ROCK works on the whole matrix and WSCBIS starts from a sample of 150."""
    rows = []
    for sessions in FIGURE_13_SESSIONS[0], *FIGURE_13_SESSIONS:
        views = eshop_like(eshop, sessions).drop("time")
        samples = {"rock": sessions, "wscbis": FIGURE_13_SAMPLE}
        rows.append({"sessions": sessions, **{name: cluster(views, name, samples.get(name))[0] for name in METHODS}})
    return rows[1:]  # The first round loads and compiles.


def figure_14(eshop):
    views = eshop_like(eshop, LI_SESSIONS).drop("time")
    rows = []
    for method in METHODS:
        seconds, labels = cluster(views, method)
        sizes = {str(number): int((labels == number).sum()) for number in range(-1, LI_CLUSTERS)}
        rows.append({"method": method, "seconds": seconds, **sizes})
    return rows


def draw(times, sizes, file):
    figure = make_subplots(cols=2, subplot_titles=["Figure 13: time", f"Figure 14: {LI_SESSIONS:,} sessions"])
    numbers = list(map(str, range(-1, LI_CLUSTERS)))
    for method, own, colour in zip(METHODS, sizes, qualitative.Safe, strict=False):
        style = {"name": method, "legendgroup": method, "marker_color": colour, "row": 1}
        figure.add_scatter(x=list(FIGURE_13_SESSIONS), y=[row[method] for row in times], col=1, **style)
        figure.add_bar(x=numbers, y=[own[number] for number in numbers], showlegend=False, col=2, **style)
    figure.update_layout(xaxis_title="Sessions", yaxis_title="Seconds", xaxis2_title="Cluster", yaxis2_title="Sessions")
    file.parent.mkdir(parents=True, exist_ok=True)
    figure.update_layout(template="simple_white").write_html(file)


def race(eshop):
    """retentioneering needs times, so it has them in both rounds."""
    views = eshop_like(eshop, round(RACE_VIEWS * eshop["session"].n_unique() / len(eshop)))
    entrants = {
        "retentioneering": (peer_python(), "retentioneering", views),
        "clickbraid": (sys.executable, "auto", views.drop("time")),
        "clickbraid, timed": (sys.executable, "auto", views),
    }
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, (python, tool, table) in entrants.items():
            table.write_parquet(file := Path(folder, "views.parquet"))
            usage = run([python, Path(__file__).with_name("run_clusterer.py"), tool, file], NO_TRACKING)
            seconds, peak = float(usage.output.split()[-1]), usage.peak_bytes >> 20
            rows.append({"tool": name, "views": len(views), "seconds": seconds, "peak MB": peak})
    return [
        {**row, "× speed": rows[0]["seconds"] / row["seconds"], "× memory": row["peak MB"] / rows[0]["peak MB"]}
        for row in rows
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=Path("out/clustering_methods.html"))
    args = parser.parse_args()
    eshop = pl.read_csv(args.data / "clickstreams" / "eshop.csv.gz")
    print("Seconds by number of sessions\n")
    print_table(times := figure_13(eshop))
    print(f"Seconds, and the size of each cluster, on {LI_SESSIONS:,} sessions\n")
    print_table(sizes := figure_14(eshop))
    draw(times, sizes, args.output)
    print(f"Drew both in {args.output}\n\nThe default method beside retentioneering's k-means on counts of pages\n")
    print_table(race(eshop))


if __name__ == "__main__":
    main()
