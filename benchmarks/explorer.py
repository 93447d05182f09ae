"""How long the explorer takes to answer clicks.

    clickbraid simulate --lines 22500000 -o shop.log
    clickbraid analyze shop.log --goal /checkout/thanks -o shop
    python benchmarks/explorer.py shop

Each click is on a selection that the explorer has not seen, so no answer comes from its cache. It works on any result.
"""

import subprocess
import sys
import time
from statistics import median
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import psutil

import clickbraid as cb

REPEATS = 5


def clicks(result):
    """Each click's view and fields. Most are on nearly all visits, which is the slowest case."""
    summary = result.summary
    steps = max((cluster.path for cluster in summary.clusters), key=len)
    kind, page = f"cluster={summary.clusters[0].id}", summary.pages[0].name
    return {
        "filter to a kind": ("", {"where": kind}),
        "filter to nearly all": ("", {}),
        "pattern": ("", {"path": " > ".join(steps[:2])}),
        "breakdown": ("breakdown", {"by": "entry"}),
        "funnel": ("funnel", {"step": steps}),
        "funnel, split": ("funnel", {"step": steps, "by": "cluster"}),
        "page": ("page", {"step": page}),
        "page, 3 moves": ("page", {"step": page, "moves": 3}),
        "visits": ("visits", {"where": kind}),
        "compare": ("compare", {"where": kind}),
        "then the rest of a report": ("", {"whole": 1}),
        "then the rest of a comparison": ("compare", {"where": kind, "whole": 1}),
    }


def main(folder):
    result = cb.load(folder)
    rare = (f'!"{row.name}"' for _ in range(100) for row in result.summary.pages[::-1])
    command, began = [sys.executable, "-m", "clickbraid", "explore", folder, "--no-open"], time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            origin, _, token = server.stdout.readline().strip().partition("?")
            print(f"{result.summary.sessions:,} visits; ready after {time.perf_counter() - began:.1f} s")
            process, browser, spaces = psutil.Process(server.pid), build_opener(ProxyHandler({})), 0
            print(f"{'Click':32}{'median s':>10}{'worst s':>10}{'CPU s':>10}")
            for name, (view, fields) in clicks(result).items():
                walls, cpus = [], []
                for _ in range(REPEATS):
                    spaces += 1  # The same pattern, spelled differently, is a new selection.
                    fresh = urlencode({"path": next(rare) + " " * spaces})
                    address = f"{origin}{view}?{token}&{fresh}&{urlencode(fields, doseq=True)}"
                    wall, cpu = time.perf_counter(), sum(process.cpu_times()[:2])
                    browser.open(address).read()
                    walls.append(time.perf_counter() - wall)
                    cpus.append(sum(process.cpu_times()[:2]) - cpu)
                print(f"{name:32}{median(walls):10.2f}{max(walls):10.2f}{median(cpus):10.2f}")
            print(f"Memory: {process.memory_info().rss / 1e6:,.0f} MB")
        finally:
            server.terminate()


if __name__ == "__main__":
    main(sys.argv[1])
