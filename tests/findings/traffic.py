"""A shop's events, in which nothing bears on anything else unless that is asked for."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

MONDAY = datetime(2026, 3, 2, tzinfo=UTC)
AGENTS = {
    "desktop": "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0",
    "mobile": "Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141.0 Mobile",
}
REFERRERS = [
    "https://www.google.com/",
    "https://www.bing.com/",
    "https://www.facebook.com/",
    "https://news.example.org/story/7",
]
CAMPAIGNS = ["spring", "brand", "letter", "retarget"]
POSTS = [
    f"/blog/how-to-{verb}-{plant}" for verb in ("sow", "store", "prune") for plant in ("leeks", "figs", "kale", "peas")
]
LANDINGS = ["/", "/shop", "/offers", "/guides", *POSTS]
THANKS = "/thanks"


def skewed(size, skew):
    odds = np.arange(1, size + 1) ** -float(skew)
    return odds / odds.sum()


def visits(seed, count=2000, first_day=0, days=28, regulars=0.0, skew=0.5, weekend=1.0, daily_spread=0.0):
    """A row for each visit, with its `user_id`, `start`, `device`, `referrer`, `campaign`, `landing` and odds to `buy`.

    There are `count` on average. A share of them are by `regulars`, a few of whom come very often, and all keep their
    habits. On a `weekend` day there are that many times as many, and more are on phones.
    """
    rng = np.random.default_rng(seed)
    calendar = first_day + np.arange(days)
    busy = np.where(calendar % 7 >= 5, weekend, 1) / ((5 + 2 * weekend) / 7) * rng.lognormal(0, daily_spread, days)
    day = np.repeat(calendar, rng.poisson(busy * count / days))
    size, pool = len(day), max(count // 20, 2)
    # An id with many more visits a day would be read as standing for a crowd.
    often = np.minimum(skewed(pool, 1), 4 * days / (count * regulars + 1))
    user = np.where(rng.random(size) < regulars, rng.choice(pool, size, p=often / often.sum()), pool + np.arange(size))

    def habit(values, odds=None):
        usual, now = rng.choice(len(values), pool + size, p=odds)[user], rng.choice(len(values), size, p=odds)
        return pl.Series(values)[np.where(rng.random(size) < 0.8, usual, now)]

    at_leisure = (day % 7 >= 5) & (weekend != 1) & (user >= pool) & (rng.random(size) < 0.5)
    campaign = habit([None, *CAMPAIGNS], [0.6, 0.1, 0.1, 0.1, 0.1])
    seconds = 86400 * day + rng.normal(14 * 3600, 4 * 3600, size) % 86000
    return pl.DataFrame(
        {
            "user_id": 1000 + user,
            "start": pl.Series((seconds * 1e6).astype(np.int64)).cast(pl.Duration("us")) + MONDAY,
            "device": habit(list(AGENTS)).set(pl.Series(at_leisure), "mobile"),
            "referrer": habit([None, *REFERRERS], skewed(5, skew)).set(campaign.is_not_null(), None),
            "campaign": campaign,
            "landing": habit(LANDINGS, skewed(len(LANDINGS), skew)),
            "browse": rng.beta(1.4, 0.6, pool + size)[user],
            "buy": rng.beta(1.5, 0.5, pool + size)[user],
        }
    )


def events(planned, seed=0, detour=lambda pages: pages):
    """The planned visits' events. A `detour` may change each visit's list of pages."""
    rng, rows = np.random.default_rng([seed, 1]), []
    products = rng.choice(40, (len(planned), 2), p=skewed(40, 1)) + 100
    for number, (visit, dice) in enumerate(
        zip(planned.iter_rows(named=True), rng.random((len(planned), 5)), strict=True)
    ):
        pages = [visit["landing"]]
        if dice[0] < visit["browse"]:
            first, second = (f"/product/{product}" for product in products[number])
            pages += [first, visit["landing"], second] if dice[1] < 0.3 else [first]
            passed = np.cumprod(dice[2:] < [0.4, 0.7, visit["buy"]]).sum()
            pages += ["/basket", "/pay", THANKS][:passed]
        for place, page in enumerate(detour(pages)):
            time, referrer = visit["start"] + timedelta(seconds=30 * place), None if place else visit["referrer"]
            rows.append((visit["user_id"], number, time, page, referrer, AGENTS[visit["device"]], visit["campaign"]))
    columns = ["user_id", "session_id", "time", "page", "referrer", "user_agent", "utm_campaign"]
    return pl.DataFrame(rows, columns, orient="row", infer_schema_length=None)


# Each is the options of an earlier period, and those in which a later one differs.
QUIET_SHAPES = {
    "small": ({"count": 250}, {"first_day": 28}),
    "plain": ({}, {"first_day": 28}),
    "large": ({"count": 12_000, "regulars": 0.3, "skew": 1.2}, {"first_day": 28}),
    "frequent visitors": ({"regulars": 0.6}, {"first_day": 28}),
    "only regulars": ({"regulars": 1.0, "count": 4000}, {"first_day": 28}),
    "skewed pages": ({"skew": 2}, {"first_day": 28}),
    "uneven weeks": ({"days": 7, "weekend": 0.3, "daily_spread": 0.2, "count": 3000}, {"first_day": 7}),
    "a month, then three days": (
        {"weekend": 0.3, "regulars": 0.3, "daily_spread": 0.1, "count": 5600},
        {"first_day": 32, "days": 3, "count": 600},
    ),
}
