"""Score the ways of finding visitors and sessions against a log's cookies, which are hidden from them.

    python benchmarks/visitors.py DATA

DATA/logs/plants-iis.log.gz logs Google Analytics' cookie, which names a browser, and ASP.NET's, which names a visit.
Scores are B-cubed, over the views that every method keeps and that carry the cookie. Precision falls when people are
merged, and recall when one is split.
"""

import sys
from pathlib import Path

import polars as pl
from measure import print_table

import clickbraid as cb

TRUTHS = {"visitor": r"__utma=\d+\.(\d+\.\d+)", "session": r"ASP\.NET_SessionId=(\w+)"}


def score(views: pl.DataFrame, found: str) -> dict[str, float]:
    shared = pl.len().over(found, "truth")
    precision, recall = views.select(
        precision=(shared / pl.len().over(found)).mean(), recall=(shared / pl.len().over("truth")).mean()
    ).row(0)
    f_measure = 2 * precision * recall / (precision + recall)
    return {f"{found.title()}s": views[found].n_unique(), "Precision": precision, "Recall": recall, "F": f_measure}


def main(data: Path) -> None:
    # Views keep `bytes`, so it carries each request's number through.
    requests = cb.read_log(data / "logs" / "plants-iis.log.gz").requests.with_columns(bytes=pl.int_range(pl.len()))
    hidden = requests.drop("cookie", "user")
    methods = {
        "Default": cb.sessionize(hidden),
        "Default, timeout auto": cb.sessionize(hidden, timeout="auto"),
        "Li 2009": cb.sessionize(hidden, preset="li2009"),
    }
    for views in methods.values():
        requests = requests.join(views, on="bytes", how="semi")
    for unit, cookie in TRUTHS.items():
        truth = requests.select("bytes", truth=pl.col("cookie").str.extract(cookie)).drop_nulls()
        print(f"{len(truth):,} views of {truth['truth'].n_unique():,} {unit}s\n")
        print_table([{"Method": name, **score(views.join(truth, on="bytes"), unit)} for name, views in methods.items()])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
