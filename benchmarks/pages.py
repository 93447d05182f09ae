"""CPU time of learning and applying pages, groups and path completion, on a simulated shop and on hard shapes.

python benchmarks/pages.py
"""

import time
from contextlib import contextmanager

import polars as pl

from clickbraid.pages import learn_groups, learn_pages, split_urls
from clickbraid.paths import learn_paths
from clickbraid.records import pack
from clickbraid.simulate import simulate_views

SAMPLE = 50_000


def shop(views):
    truth = simulate_views(views // 4).filter(~pl.col("cached")).head(views)
    referrer = pl.col("referrer")
    url = pl.when(referrer.str.starts_with("/")).then("https://shop.example" + referrer).otherwise(referrer)
    return truth.select("session", referrer=url).hstack(split_urls(truth["page"]).drop("host"))


def chain(urls, session_length):
    """Every view is of a new URL, reached from the one before."""
    frame = split_urls(urls).drop("host")
    return frame.with_columns(
        session=pl.int_range(pl.len()) // session_length, referrer="https://shop.example" + urls.shift()
    )


def run(name, rows):
    seconds = {}

    @contextmanager
    def timed(step):
        start = time.process_time()
        yield
        seconds[step] = time.process_time() - start

    with timed("learn pages"):
        rules = learn_pages(rows.head(SAMPLE).rename({"session": "visitor_key"}))
    with timed("pages"):
        pages = rules.pages(rows["path"], rows["query"])
    with timed("referrers"):
        views = rows.select("session", page=pages, referrer=rules.referrers(rows["referrer"]))
    with timed("sources"):
        rules.sources(rows["referrer"], rows["query"])
    with timed("learn groups"):
        groups = learn_groups(pages.head(SAMPLE))
    with timed("groups"):
        groups.of(pages)
    with timed("paths"):
        paths = learn_paths(views.head(SAMPLE))
        paths.complete(views)
    size = sum(len(pack(record)) for record in (rules, groups, paths))
    steps = ", ".join(f"{step} {spent:.2f}" for step, spent in seconds.items())
    print(f"{name}, {len(rows):,} views: {sum(seconds.values()):.2f} s ({steps}); model {size / 1000:.0f} kB")


if __name__ == "__main__":
    numbers = pl.int_range(1_000_000, eager=True).cast(pl.String)
    run("Warming up", shop(1000))
    run("A shop", shop(300_000))
    run("One session", chain("/product/" + numbers.head(100_000), 100_000))
    run("Distinct paths", chain("/product/blue-garden-pot-" + numbers, 5))
    run("Distinct queries", chain("/item.php?utm_source=x&id=" + numbers, 5))
