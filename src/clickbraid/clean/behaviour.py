"""Robots that pose as browsers, told by all that a visitor does."""

import polars as pl

from clickbraid.clean.lines import EVIDENCE
from clickbraid.clean.reasons import first_reason
from clickbraid.clean.steps import AT_ONCE
from clickbraid.records import Record

WITNESSES_AT_LEAST = 5
AGENTS_OF_A_PROXY = 5
PROBING_SHARE = 0.1
ERRORS_AT_LEAST = 5
ERRORS_PER_STEP = 3
HABIT_SHARE = 0.8
HABIT_STEPS = 20
HABIT_STEPS_WITH_ASSETS = 50
# How a visitor came and moved, from the strongest sign of a person to none.
MANNERS = ("searched", "followed links", "read on", "was referred", "came directly")

LOADS_ASSETS = pl.col("asset") > 0


class Habits(Record, frozen=True):
    """What is normal on a site, and so what counts against a visitor.

    Attributes
    ----------
    assets_expected
        The manners of visit in which a visitor that loads no assets is more likely a robot than a person.
    browsers_named
        Whether most visitors have a browser's user agent.
    behind_proxy
        Whether a few addresses stand for many people, so that one visitor's pace means nothing.
    """

    assets_expected: tuple[str, ...] = ()
    browsers_named: bool = False
    behind_proxy: bool = False


def profile_visitors(requests: pl.DataFrame, evidence: pl.DataFrame) -> pl.DataFrame:
    """A row for each visitor that asked for a page, from its traced and judged requests and its other lines."""
    step, source, gap = pl.col("reason").is_null(), pl.col("source"), pl.col("gap")
    paced = step & (gap > AT_ONCE) & ~pl.col("again")
    signs = {
        "steps": step,
        "hasty": step & (gap < AT_ONCE),
        "steady": pl.col("steady"),
        "steady_steps": step & pl.col("steady"),
        "searches": source.is_in(["search", "social", "campaign"]),
        "follows": paced & pl.col("followed"),
        "moves": paced & pl.col("referrer").is_null(),
        "referrals": source == "other site",
        "cached": pl.col("status") == 304,
        "downloads": step & (pl.col("kind") == "download") & pl.col("referrer").is_not_null(),
    }
    visitors = (
        requests.select("visitor_key", "address", "browser", "trusted", **signs)
        .group_by("visitor_key")
        .agg(pl.min("address"), pl.col("browser", "trusted").any(), pl.sum(*signs), requests=pl.len())
    )
    # Evidence is counted in seconds, since `screen` thins it to a line a second.
    seconds = evidence.select("visitor_key", "kind", pl.col("time").dt.epoch("s")).unique()
    counts = seconds.group_by("visitor_key").agg((pl.col("kind") == kind).sum().alias(kind) for kind in EVIDENCE)
    manner = pl.coalesce(
        *(
            pl.when(pl.col(sign) > 0).then(pl.lit(name))
            for name, sign in zip(MANNERS, ("searches", "follows", "moves", "referrals"), strict=False)
        ),
        pl.lit(MANNERS[-1]),
    )
    return visitors.join(counts, on="visitor_key", how="left").fill_null(0).with_columns(manner=manner)


def learn_habits(visitors: pl.DataFrame) -> Habits:
    """Learn what is normal from a sample's profiles."""
    browsers_named = visitors["browser"].sum() * 2 > len(visitors)
    plausible = visitors.filter(LOADS_ASSETS | ((pl.col("probe") == 0) & (pl.col("browser") | (not browsers_named))))
    assets_expected = _where_assets_are_expected(plausible)
    people = plausible.filter(LOADS_ASSETS) if assets_expected else plausible
    return Habits(assets_expected, browsers_named, behind_proxy(people))


def _where_assets_are_expected(visitors: pl.DataFrame) -> tuple[str, ...]:
    """A cache or a CDN hides some people's assets. The manner that loads them most often bounds how many.

    That gives the number of people to expect among those of each manner who load none.
    """
    manners = visitors.group_by("manner").agg(loading=LOADS_ASSETS.sum(), bare=(~LOADS_ASSETS).sum())
    loading, bare = pl.col("loading"), pl.col("bare")
    hidden_odds = ((bare + 1) / loading).filter(loading >= WITNESSES_AT_LEAST).min()
    mostly_robots = manners.filter((loading + 1) * hidden_odds < bare / 2)
    return tuple(sorted(mostly_robots["manner"]))


def behind_proxy(people: pl.DataFrame) -> bool:
    """Whether most `steps` are taken from addresses that stand for many people. Rows are visitors."""
    addresses = people.group_by("address").agg(pl.sum("steps"), pl.col("browser").any(), visitors=pl.len())
    unnamed_crowd = ~pl.col("browser") & (pl.col("steps") > pl.sum("steps") * HABIT_SHARE)
    shared = addresses.filter((pl.col("visitors") >= AGENTS_OF_A_PROXY) | unnamed_crowd)
    return bool(shared["steps"].sum() > max(addresses["steps"].sum() / 2, HABIT_STEPS))


def why_robot(habits: Habits, disabled: tuple[str, ...]) -> pl.Expr:
    """The reason for each profile that is a robot's."""
    steps, errors, bare = pl.col("steps"), pl.col("error"), ~LOADS_ASSETS
    enough = steps >= pl.when(bare).then(HABIT_STEPS).otherwise(HABIT_STEPS_WITH_ASSETS)
    clockwork = (pl.col("steady") >= (HABIT_SHARE * pl.col("requests")).clip(HABIT_STEPS)) & (pl.col("follows") == 0)
    excused = (pl.col("cached") > 0) | (pl.col("downloads") == steps)
    rules = {
        "robot: probing": bare & (pl.col("probe") > (0 if habits.assets_expected else PROBING_SHARE * steps)),
        "robot: mostly errors": bare & (errors >= ERRORS_AT_LEAST) & (errors > steps),
        "robot: too fast": enough & (pl.col("hasty") >= HABIT_SHARE * steps) & (not habits.behind_proxy),
        "robot: too regular": clockwork
        | (pl.col("steady_steps") >= (HABIT_SHARE * steps).clip(HABIT_STEPS_WITH_ASSETS)),
        "robot: not a browser": bare & ~pl.col("browser") & habits.browsers_named,
        "robot: no assets": bare & pl.col("manner").is_in(habits.assets_expected) & ~excused,
    }
    return pl.when(~pl.col("trusted")).then(first_reason(rules, disabled)).alias("reason")
