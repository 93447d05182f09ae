"""How often a report has a false finding, and how often a real shift is found in spite of frequent visitors.

python -m benchmarks.findings [REPORTS_OF_EACH_SHAPE]
"""

import sys
import warnings

import numpy as np
import polars as pl

import clickbraid as cb
from clickbraid.simulate import simulate_views
from tests.findings.traffic import QUIET_SHAPES, THANKS, events, visits

REPORTS_TO_A_BASELINE, SESSIONS = 5, 3000


def analyzed(planned: pl.DataFrame, seed: int, baseline: cb.Result | None = None) -> cb.Result:
    return cb.analyze(events(planned, seed), goals=[THANKS], baseline=baseline)


def quiet(reports: int) -> None:
    for number, (shape, (first, second)) in enumerate(QUIET_SHAPES.items()):
        alarms = flags = 0
        for report in range(reports):
            seed = 10_000 * number + 2 * report
            if report % REPORTS_TO_A_BASELINE == 0:
                baseline = analyzed(visits(seed, **first), seed)
            summary = analyzed(visits(seed + 1, **first | second), seed + 1, baseline).summary
            false = [finding.text for finding in summary.findings if finding.type != "lost step"]
            assert summary.baseline
            changes = [summary.baseline.volume, *(shift.change for shift in summary.baseline.shifts)]
            alarms += bool(false)
            flags += bool(false) or any(change and change.significant for change in changes)
            print(*(f"    {text}\n" for text in false), sep="", end="")
        print(f"{shape}: a false finding in {alarms} of {reports}; that or a flagged figure in {flags}", flush=True)


def with_frequent_visitors(seed: int, shares: dict[str, float]) -> pl.DataFrame:
    """A month of 3,000 visits. Visitors' counts follow Pareto's law, up to 4% of all, and each keeps to one kind."""
    views, rng = simulate_views(3 * SESSIONS, seed, shares).filter(~pl.col("cached")), np.random.default_rng(seed)
    sessions = views.unique("session", maintain_order=True).select("session", "kind")
    supply = sessions.sample(fraction=1, shuffle=True, seed=seed).with_columns(turn=pl.int_range(pl.len()).over("kind"))
    counts = (rng.pareto(1.3, SESSIONS) + 1).astype(int).clip(max=SESSIONS // 25)
    users = supply.tail(SESSIONS).select("kind").with_row_index("user_id", 1)
    wanted = users[np.repeat(np.arange(SESSIONS), counts)[:SESSIONS]].with_columns(
        turn=pl.int_range(pl.len()).over("kind")
    )
    chosen = wanted.join(supply, on=["kind", "turn"]).join(views, on="session").sort("session", "time")
    return chosen.select("user_id", "time", "page", session_id="session")


def shifted(trials: int = 16) -> None:
    found = 0
    for seed in range(0, 2 * trials, 2):
        baseline = cb.analyze(with_frequent_visitors(seed, {}))
        summary = cb.analyze(with_frequent_visitors(seed + 1, {"reader": 0.15}), baseline=baseline).summary
        assert summary.baseline
        readers = {one.name for one in summary.clusters if any("/blog" in group for group in one.path)}
        losses = [shift for shift in summary.baseline.shifts if shift.notable and not shift.is_gain]
        found += any(shift.name in readers or shift.name.startswith("/blog") for shift in losses)
    print(f"Readers fall from 25% to 15% among frequent visitors: found in {found} of {trials}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    shifted()
    quiet(int(sys.argv[1]) if sys.argv[1:] else 30)
