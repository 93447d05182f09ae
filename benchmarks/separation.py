"""Measure the separator's quality and speed.

    python benchmarks/separation.py DATA

It mixes the sessions of each DATA/clickstreams/*.csv.gz and of the synthetic site, and then separates simulated tabs.
"""

import sys
import time
from pathlib import Path
from statistics import fmean

import numpy as np
import polars as pl
from sequence_models import Chain, HiddenMarkov, deal_in_two

import clickbraid as cb
from clickbraid.evaluate.separation import GREEDY_WEIGHTS, Trial, sequences
from clickbraid.evaluate.synthetic import synthetic_site
from clickbraid.simulate import simulate_views
from clickbraid.tables.views import as_views

MIXTURES, HIDDEN_MARKOV_VIEWS, SAMPLE_VIEWS = 1_000, 60_000, 50_000


def pages_of(views: pl.DataFrame) -> list[list[str]]:
    return views.group_by("session", maintain_order=True).agg("page")["page"].to_list()


def compare_models(name: str, views: pl.DataFrame, links: pl.DataFrame | None = None) -> None:
    trial = Trial.of(views, "clock" if "time" in views.columns else "bursty", 2, MIXTURES, np.random.default_rng(0))
    greedy = [trial.run(cb.Separator(method="greedy", m=m), links) for m in GREEDY_WEIGHTS]
    greedy, auto = max(greedy, key=lambda outcome: outcome.exact), trial.run(cb.Separator(), links)
    strands = trial.mixed.group_by("session", "truth", maintain_order=True).agg("page")
    truths = strands.group_by("session", maintain_order=True).agg("page")["page"].to_list()
    mixtures, training = list(zip(pages_of(trial.mixed), truths, strict=True)), pages_of(trial.training)
    models = Chain(training, 1), Chain(training, 2), HiddenMarkov(pages_of(trial.training.head(HIDDEN_MARKOV_VIEWS)))
    rivals = [
        fmean(sorted(deal_in_two(model, mixed)) == sorted(truth) for mixed, truth in mixtures) for model in models
    ]
    shares = greedy.exact, *rivals, auto.exact, auto.found, auto.false_splits, greedy.false_splits
    print(f"| {name} |", " | ".join(f"{share:.1%}" for share in shares), "|", flush=True)


def separate_tabs(name: str, views: pl.DataFrame, method: str) -> None:
    cb.Separator(method=method).fit_transform(views.head(SAMPLE_VIEWS // 10))  # Loads the kernels.
    start = time.process_time()
    separator = cb.Separator(method=method).fit(views.head(SAMPLE_VIEWS))
    fitted = time.process_time()
    found = separator.transform(views)
    seconds = f"{fitted - start:.2f} | {time.process_time() - fitted:.2f}"
    pairs = zip(sequences(found, "truth"), sequences(found, "strand"), strict=True)
    right = pl.DataFrame([(len(a), sorted(a) == sorted(b)) for a, b in pairs], ["tabs", "right"], orient="row")
    one, two = (right.filter(tabs=tabs)["right"].mean() for tabs in (1, 2))
    print(f"| {name} | {two:.1%} | {1 - one:.2%} | {seconds} |", flush=True)


def main(data: Path) -> None:
    print("| Data | Greedy | First order | Second order | HMM | Default | Found | False splits | Greedy's |")
    print("|---" * 9 + "|")
    for file in sorted((data / "clickstreams").glob("*.csv.gz")):
        compare_models(file.name.split(".")[0], as_views(pl.read_csv(file)))
    compare_models("30 pages, synthetic", *synthetic_site())
    views = simulate_views(65_000, seed=1).filter(~pl.col("cached")).rename({"strand": "truth"})
    print(f"\n| {len(views):,} simulated views | Two tabs recovered | One tab split | CPU s to fit | To apply |")
    print("|---" * 5 + "|")
    separate_tabs("Referrers alone", views, "referrers")
    separate_tabs("Default", views, "auto")
    separate_tabs("Default, referrers hidden", views.drop("referrer"), "auto")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
