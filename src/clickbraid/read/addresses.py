"""One spelling for each client's address."""

import ipaddress
import re
from functools import lru_cache

import polars as pl

OCTET = r"(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
PLAIN_IPV4 = rf"^(?:{OCTET}\.){{3}}{OCTET}$"
WITH_PORT = re.compile(r"\[(.*)\](?::\d+)?|([\d.]+):\d+")
HOST_NAME = re.compile(r"\w[\w.-]*|unix:")
MAX_HOPS = 32


@lru_cache(maxsize=1 << 16)
def normal_address(text: str) -> str | None:
    """An address without port or brackets, IPv6 compressed and IPv4-mapped as IPv4; None if it isn't one."""
    if ported := WITH_PORT.fullmatch(text):
        text = ported[1] or ported[2] or ""
    try:
        address = ipaddress.ip_address(text.partition("%")[0])
    except ValueError:
        return None
    return str(getattr(address, "ipv4_mapped", None) or address)


def first_addresses(lists: pl.Series, *, names: bool = False) -> pl.Series:
    """The first valid address in each list. With `names`, a host name that stands alone is kept."""
    firsts = lists.str.extract(r"^([0-9.]+)(?::[0-9]+)?(?:,|$)") if lists.str.contains("[:,]").any() else lists.clone()
    others = (~firsts.str.contains(PLAIN_IPV4).fill_null(False) & lists.is_not_null()).arg_true()
    found = [_first_address(text) or (text if names and HOST_NAME.fullmatch(text) else None) for text in lists[others]]
    return firsts.scatter(others, pl.Series(found, dtype=pl.String))


def _first_address(text: str) -> str | None:
    hops = re.split(r"[,+\s]+", text, maxsplit=MAX_HOPS)[:MAX_HOPS]
    return next(filter(None, (normal_address(hop) for hop in hops if len(hop) < 100)), None)
