"""Two periods of the shop whose clusters are known."""

from functools import cache

from clickbraid.summary.change import compare
from clickbraid.urls import learn_public
from tests.summary.builders import THANKS, profiles_of, run, shop_run, shop_views


def compared(before, views, profiles=None, changed_rules=(), **facts):
    after = run(views, profiles or before.profiles, **facts)
    after.summary = compare(
        after.summary,
        after.sessions.lazy(),
        before.summary,
        before.sessions.lazy(),
        before.views.lazy(),
        after.profiles,
        after.goals,
        list(changed_rules),
        learn_public(views),
    )
    return after


@cache
def changed_summary():
    """Readers fall from 25% to 15%, and 8% of visits are of a new kind."""
    views = shop_views(seed=1, shares={"reader": 0.15, "giver": 0.08})
    profiles = profiles_of(views, known=shop_run().profiles)
    return compared(shop_run(), views, profiles, goals=[THANKS], lines=(~views["inferred"]).sum()).summary
