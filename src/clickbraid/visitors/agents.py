"""What a user agent says about the device and its software."""

import polars as pl

from clickbraid.tables.distinct import per_distinct

DEVICE = pl.Enum(["desktop", "mobile", "tablet", "unknown"])
BROWSER = r"^(?:Mozilla|Opera|Lynx|w3m|E?Links|Dillo|NetSurf|UCWEB|BlackBerry|Nokia)"


def looks_like_browser(agents: pl.Series) -> pl.Series:
    """Whether each agent starts as a web browser's does."""
    return agents.str.contains(BROWSER).fill_null(False)


def devices(agents: pl.Series) -> pl.Series:
    """Desktop, mobile, tablet or unknown."""
    says = pl.first().str.contains
    device = (
        pl.when(says("iPad|Kindle|Silk/|PlayBook"))
        .then(pl.lit("tablet", DEVICE))
        .when(says("Mobi|iPhone|iPod|Opera Mini|BlackBerry|Symbian"))
        .then(pl.lit("mobile", DEVICE))
        .when(says("Android"))
        .then(pl.lit("tablet", DEVICE))
        .when(says("Win|Mac|X11|Linux|CrOS"))
        .then(pl.lit("desktop", DEVICE))
        .otherwise(pl.lit("unknown", DEVICE))
    )
    return agents.to_frame().select(device=device).to_series()


def software(agents: pl.Series) -> pl.Series:
    """Each agent's browser and operating system, with their major versions, as one text."""
    import ua_parser

    def name(agent: str | None) -> str:
        found = ua_parser.parse_user_agent(agent or ""), ua_parser.parse_os(agent or "")
        return "/".join(f"{part.family} {part.major}" if part else "" for part in found)

    # Build numbers and ids can make every agent distinct.
    plain = agents.str.replace_all("[0-9]{4,}", "0")
    return per_distinct(plain, lambda distinct: pl.Series([name(agent) for agent in distinct], dtype=pl.String))
