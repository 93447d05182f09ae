"""Time a night's `update` with a long history behind it, against `analyze` on that day alone.

    python benchmarks/history.py FOLDER [--days 364] [--lines 100000]

The history is built in FOLDER from the simulated shop's log, four weeks at a time, and is used again if it is there.
The nights that are timed work on a copy, with two weeks of rotated files in the folder of logs.
"""

import argparse
import gzip
import shutil
import statistics
import sys
from pathlib import Path

from measure import Usage, print_table, run

from clickbraid.simulate import simulate_log
from clickbraid.simulate.visits import PERIOD, START

CLICKBRAID = [sys.executable, "-m", "clickbraid"]
GOAL = ["--goal", "/checkout/thanks"]
TIMED_NIGHTS, ROTATED = 7, 14


def build(folder: Path, days: int, lines: int) -> None:
    """The history, and a file for each of the last days. The very last are not in it yet."""
    periods, log = -(-(days + TIMED_NIGHTS) // PERIOD.days), folder / "period.log"
    for period in range(periods):
        simulate_log(log, lines * PERIOD.days, seed=period, start=START - PERIOD * (periods - period))
        if period == periods - 1:
            every = log.read_bytes().splitlines(keepends=True)
            for day in range(PERIOD.days):
                (folder / f"{day}.log").write_bytes(b"".join(every[day * lines : (day + 1) * lines]))
            log.write_bytes(b"".join(every[: -TIMED_NIGHTS * lines]))
        run([*CLICKBRAID, "update", log, "-o", folder / "built", *GOAL])
    log.unlink()


def rotate(folder: Path, today: int) -> Path:
    logs = folder / "logs"
    shutil.rmtree(logs, ignore_errors=True)
    logs.mkdir()
    (logs / "access.log").touch()
    shutil.copy(folder / f"{today}.log", logs / "access.log.1")
    for age in range(2, ROTATED + 1):
        if not (packed := folder / f"{today + 1 - age}.log.gz").exists():
            packed.write_bytes(gzip.compress(packed.with_suffix("").read_bytes(), 1))
        shutil.copy(packed, logs / f"access.log.{age}.gz")
    return logs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--days", type=int, default=364)
    parser.add_argument("--lines", type=int, default=100_000, help="a day")
    given = parser.parse_args()
    folder, site = given.folder, given.folder / "site"
    if not (folder / "built").exists():
        folder.mkdir(parents=True, exist_ok=True)
        build(folder, given.days, given.lines)
    shutil.rmtree(site, ignore_errors=True)
    shutil.copytree(folder / "built", site, symlinks=True)
    first = PERIOD.days - TIMED_NIGHTS
    run([*CLICKBRAID, "update", rotate(folder, first - 1), "-o", site])

    timed: dict[str, list[Usage]] = {"analyze, that day alone": [], "update": [], "update, nothing new": []}
    for day in range(first, PERIOD.days):
        update = ["update", rotate(folder, day), "-o", site]
        commands = ["analyze", folder / f"{day}.log", "-o", folder / "day", *GOAL], update, update
        for usages, command in zip(timed.values(), commands, strict=True):
            usages.append(run([*CLICKBRAID, *command]))
    print_table(
        [
            {
                "run": name,
                "median s": statistics.median(usage.seconds for usage in usages),
                "median CPU s": statistics.median(usage.cpu_seconds for usage in usages),
                "most CPU s": max(usage.cpu_seconds for usage in usages),
                "peak MB": max(usage.peak_bytes for usage in usages) >> 20,
            }
            for name, usages in timed.items()
        ]
    )
    print(f"The history takes {sum(file.stat().st_size for file in site.glob('.history/*[0-9]/**/*')) >> 20:,} MB.")


if __name__ == "__main__":
    main()
