"""Whole commands on logs: beside GoAccess, on hard shapes, and at growing sizes.

    python benchmarks/logs.py goaccess [LOG...]    simulated lines, and each Combined LOG repeated with fresh addresses
    python benchmarks/logs.py shapes               inputs made to be awkward
    python benchmarks/logs.py scale 2 20 100       millions of simulated lines, stage by stage
    python benchmarks/logs.py start                --help, and a small log with and without compiled kernels

Each figure of the first two is the best of --repeats runs, taken in turn so that all programs meet the same noise.
"""

import argparse
import json
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import IO

import fsspec
import polars as pl
from measure import Usage, print_table, run

from clickbraid.simulate import simulate_log
from clickbraid.simulate.log import BROWSERS

CLICKBRAID = [sys.executable, "-m", "clickbraid"]
SMALL_LINES = 7_500

COMBINED, DAY = r"^(?<network>[\d.]+)\.(?<host>\d+)(?<user> .*?\[)(?<day>[^:]+)(?<rest>.*)", "%d/%b/%Y"

ROW, LINE = pl.int_range(pl.len()), pl.col("line")
ONE_LONG_VISIT = pl.format(
    '240.1.1.1 - - [{}] "GET /product/{} HTTP/1.1" 200 9 "https://shop.example.com/product/{}" "{}"',
    (pl.datetime(2026, 3, 2) + pl.duration(seconds=ROW * 20 + ROW * ROW % 17)).dt.strftime("%d/%b/%Y:%T +0000"),
    1001 + (ROW + 1) % 240,
    1001 + ROW % 240,
    pl.lit(BROWSERS[0]),
)
SHAPES = {
    "ordinary": LINE,
    "distinct URLs": LINE.str.replace(r'"GET /', pl.format('"GET /{}/', ROW), literal=True),
    "distinct agents": pl.format('{} build/{}"', LINE.str.strip_suffix('"'), ROW),
    "one address for 90% of lines": pl.when(LINE.str.contains(r"^[\d.]+0 "))
    .then(LINE)
    .otherwise(LINE.str.replace(r"^\S+", "240.1.1.1")),
    "a visitor of 100,000 views": pl.when(ROW < 100_000).then(ONE_LONG_VISIT).otherwise(LINE),
    "sessions all alike": LINE.str.replace(r"GET /[^. ]* ", "GET / ").str.replace(r'example.com/[^"]*', "example.com/"),
}


def read_lines(log: Path) -> pl.DataFrame:
    with fsspec.open(log, "rt", compression="infer", errors="replace") as file:
        return pl.DataFrame({"line": file.read().splitlines()}).filter(LINE != "")


def write_lines(lines: pl.DataFrame, log: Path | IO[bytes]) -> None:
    lines.write_csv(log, include_header=False, quote_style="never")


def repeat_log(source: Path, lines: int, log: Path) -> None:
    """Copies of a Combined log, one period after another, each with networks of its own."""
    parts = read_lines(source).select(LINE.str.extract_groups(COMBINED)).unnest("line").drop_nulls()
    day = pl.col("day").str.to_date(DAY)
    parts = parts.with_columns(day, pl.col("network").rank("dense").cast(pl.Int64))
    period, networks = parts["day"].max() - parts["day"].min() + timedelta(days=1), parts["network"].max()
    with log.open("wb") as file:
        for copy, written in enumerate(range(0, lines, len(parts))):
            network = (pl.col("network") + copy * networks) % (100 << 16) + (11 << 16)
            address = pl.format("{}.{}.{}.{}", network // 2**16, network // 256 % 256, network % 256, "host")
            line = pl.concat_str(address, "user", (pl.col("day") + copy * period).dt.strftime(DAY), "rest")
            write_lines(parts.head(lines - written).select(line), file)


def commands(log: Path) -> dict[str, list[object]]:
    return {
        "sessions": [*CLICKBRAID, "sessions", log, "-o", log.with_name("views.parquet")],
        "analyze": [*CLICKBRAID, "analyze", log, "-o", log.with_name("result")],
    }


def best_of(repeats: int, programs: dict[str, list[object]]) -> dict[str, Usage]:
    rounds = [{name: run(command) for name, command in programs.items()} for _ in range(repeats)]
    return {name: min(usages[name] for usages in rounds) for name in programs}


def columns(usages: dict[str, Usage]) -> dict[str, object]:
    seconds = {f"{name}, s": usage.seconds for name, usage in usages.items()}
    return seconds | {f"{name}, MB": round(usage.peak_bytes / 1e6) for name, usage in usages.items()}


def goaccess(log: Path, arguments: argparse.Namespace) -> Iterator[dict[str, object]]:
    if not shutil.which("goaccess"):
        sys.exit("goaccess is not on PATH. Debian's package has the same name.")
    peer = ["goaccess", log, "--log-format=COMBINED", "--no-progress", "-o", log.with_name("goaccess.html")]
    for source in [None, *map(Path, arguments.values)]:
        if source:
            repeat_log(source, arguments.lines, log)
        else:
            simulate_log(log, arguments.lines)
        usages = best_of(arguments.repeats, {"GoAccess": peer, **commands(log)})
        ratios = {f"{name}, ×": usages["GoAccess"].seconds / usages[name].seconds for name in commands(log)}
        yield {"Log": source.name.partition(".")[0] if source else "simulated", **ratios, **columns(usages)}


def shapes(log: Path, arguments: argparse.Namespace) -> Iterator[dict[str, object]]:
    simulate_log(log, arguments.lines)
    lines = read_lines(log)
    for name in arguments.values or SHAPES:
        write_lines(lines.select(SHAPES[name]), log)
        yield {"Shape": name, **columns(best_of(arguments.repeats, commands(log)))}


def scale(log: Path, arguments: argparse.Namespace) -> Iterator[dict[str, object]]:
    for millions in map(float, arguments.values):
        simulate_log(log, int(millions * 1e6))
        usage = run([sys.executable, __file__, "stages", log])
        stages = json.loads(usage.output.splitlines()[-1])
        yield {"Lines": int(millions * 1e6), "Total, s": usage.seconds, "MB": round(usage.peak_bytes / 1e6), **stages}


def start(log: Path, arguments: argparse.Namespace) -> Iterator[dict[str, object]]:
    simulate_log(log, SMALL_LINES)
    analyze, cache = commands(log)["analyze"], {"NUMBA_CACHE_DIR": str(log.with_name("kernels"))}
    yield {"Command": "--help", "s": min(run([*CLICKBRAID, "--help"]) for _ in range(arguments.repeats)).seconds}
    yield {"Command": f"analyze, {SMALL_LINES:,} lines, first run", "s": run(analyze, cache).seconds}
    yield {"Command": "the same again", "s": min(run(analyze, cache) for _ in range(arguments.repeats)).seconds}


def print_stages(log: str) -> None:
    """Analyze a log, and print the seconds from the start of each stage to the start of the next."""
    import clickbraid as cb

    began = {"Reading": time.perf_counter()}
    result = cb.analyze(log, progress=lambda stage, done, total: began.setdefault(stage, time.perf_counter()))
    began["Writing"] = time.perf_counter()
    result.save(Path(log).with_name("result"))
    ends = [*list(began.values())[1:], time.perf_counter()]
    print(json.dumps({stage: end - begin for (stage, begin), end in zip(began.items(), ends, strict=True)}))


def main() -> None:
    benchmarks = {benchmark.__name__: benchmark for benchmark in (goaccess, shapes, scale, start)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmark", choices=[*benchmarks, "stages"])
    parser.add_argument("values", nargs="*")
    parser.add_argument("--lines", type=int, default=2_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    if arguments.benchmark == "stages":
        print_stages(*arguments.values)
        return
    with tempfile.TemporaryDirectory() as folder:
        print_table(list(benchmarks[arguments.benchmark](Path(folder, "access.log"), arguments)))


if __name__ == "__main__":
    main()
