"""How often a report has a false finding, and how often a real shift is found in spite of frequent visitors.

python -m benchmarks.findings [REPORTS_OF_EACH_SHAPE]
"""

import sys
import warnings

import polars as pl

import clickbraid as cb
from tests.findings.traffic import QUIET_SHAPES, THANKS, events, visits

REPORTS_TO_A_BASELINE = 5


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


def shifted(trials: int = 16) -> None:
    found = 0
    for seed in range(0, 2 * trials, 2):
        before, after = visits(seed, 4000, regulars=0.6), visits(seed + 1, 4000, 28, regulars=0.6)
        summary = analyzed(after.with_columns(pl.col("buy") * 0.6), seed + 1, analyzed(before, seed)).summary
        found += any(finding.type == "change" and THANKS in finding.text for finding in summary.findings)
    print(f"A fall in the goal rate from 15% to 9%, where regulars make 60% of visits: found in {found} of {trials}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    quiet(int(sys.argv[1]) if sys.argv[1:] else 30)
    shifted()
