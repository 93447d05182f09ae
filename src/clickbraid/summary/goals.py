"""Goals: globs on pages or groups."""

import re

import polars as pl

GLOB_PART = re.compile(r"\[!?(?:\w(?:-\w)?)+\]|.", re.DOTALL)
WILDCARDS = {"*": ".*", "?": "."}


def at_goal(goal: str) -> pl.Expr:
    """Whether a view's page or group matches a glob, with or without a closing slash or a query."""
    body = "".join(_as_regex(part) for part in GLOB_PART.findall(goal.rstrip("/") or goal))
    pattern = f"(?s)^(?:{body}|{pl.escape_regex(goal)})/?(?:\\?.*)?$"
    return pl.col("page").str.contains(pattern) | pl.col("group").str.contains(pattern)


def _as_regex(part: str) -> str:
    if len(part) > 1 and all(low <= high for low, high in re.findall(r"(\w)-(\w)", part)):
        return part.replace("[!", "[^")
    return WILDCARDS.get(part) or pl.escape_regex(part)
