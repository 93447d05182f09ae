"""Addresses: the client's own behind proxies, its network, and whether it lies in a range."""

from collections.abc import Sequence
from ipaddress import ip_network

import polars as pl

from clickbraid.errors import OptionError
from clickbraid.tables.distinct import per_distinct
from clickbraid.tables.views import has

PRIVATE_RANGES = (
    *("10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12", "192.168.0.0/16"),
    *("::1", "fc00::/7", "fe80::/10"),
)
IPV4 = r"^\d{1,3}(?:\.\d{1,3}){3}$"
IPV6 = r"^[0-9a-f]*:[0-9a-f]*:[0-9a-f:]*$"
INTRANET_CLIENT = r"^([0-9.]+)(?:,|$)"  # With a port, a private address is an upstream server's.
NETWORK_DIGITS = len("2001:0db8:0004:0007")


def address_ranges(ranges: Sequence[str]) -> list[tuple[str, str]]:
    """The first and last address of each range. A single address is a range too."""
    try:
        parsed = [ip_network(text.strip(), strict=False) for text in ranges]
    except ValueError as error:
        raise OptionError(f"{error}. Give an address or a range, such as 192.0.2.7 or 192.0.2.0/24.") from error
    return [(str(network[0]), str(network[-1])) for network in parsed]


def in_ranges(addresses: pl.Series, ranges: Sequence[str]) -> pl.Series:
    """Whether each address is in any of the ranges. A host name is in none."""
    return per_distinct(addresses, lambda distinct: _within(_sortable(distinct), ranges).fill_null(False))


def networks(addresses: pl.Series) -> pl.Series:
    """Each IPv6 address cut to its /64, since a device changes the rest daily. Others stay as they are."""
    is_ipv6 = addresses.str.contains(":", literal=True).fill_null(False)
    if not is_ipv6.any():
        return addresses
    network = per_distinct(addresses.filter(is_ipv6), lambda distinct: _full_ipv6(distinct).str.head(NETWORK_DIGITS))
    return addresses.clone().scatter(is_ipv6.arg_true(), network).fill_null(addresses)


def client_addresses(requests: pl.DataFrame, trusted_proxies: Sequence[str]) -> pl.Series:
    """The address that each request came from, by X-Forwarded-For where that is logged.

    A client can forge the header's left end. So with trusted proxies this is the last address that is not one
    of them. Without, it is the first public one.
    """
    if has(requests, "relayed_for"):
        requests = requests.with_columns(ip=_relayed_clients(requests, trusted_proxies))
    if not has(requests, "forwarded_for"):
        return requests["ip"]
    peer = pl.col("peer") if "peer" in requests.columns else pl.lit(None)
    chains = requests.select(pl.concat_str("forwarded_for", peer, separator=",", ignore_nulls=True)).to_series()
    clients = per_distinct(chains, lambda distinct: _client_in(distinct, trusted_proxies))
    return clients.fill_null(requests["ip"]).alias("ip")


def are_forwarded(requests: pl.DataFrame) -> pl.Expr:
    """Whether each request has X-Forwarded-For logged."""
    headers = [name for name in ("forwarded_for", "relayed_for") if name in requests.columns]
    return pl.any_horizontal(False, *(pl.lit(requests[name].is_not_null()) for name in headers))


def _relayed_clients(requests: pl.DataFrame, trusted_proxies: Sequence[str]) -> pl.Series:
    """A header that the log's owner has not named is believed only from a peer that is one of the site's own."""

    def clients(chains: pl.Series) -> pl.Series:
        return _client_in(chains, trusted_proxies).fill_null(chains.str.extract(INTRANET_CLIENT))

    proxied = in_ranges(requests["ip"], (*PRIVATE_RANGES, *trusted_proxies))
    return per_distinct(requests["relayed_for"].set(~proxied, None), clients).fill_null(requests["ip"])


def _client_in(chains: pl.Series, trusted_proxies: Sequence[str]) -> pl.Series:
    numbered = chains.str.to_lowercase().str.extract_all(r"[^,\s+]+").to_frame("hop").with_row_index("chain")
    bare = pl.col("hop").str.replace(r"^\[(.*)\](?::\d+)?$|^([\d.]+):\d+$", "$1$2").str.replace(r"^::ffff:(.*\.)", "$1")
    hops = numbered.explode("hop").with_columns(bare)
    hops = hops.filter(~_within(_sortable(hops["hop"]), trusted_proxies or PRIVATE_RANGES))
    clients = hops.unique("chain", keep="last" if trusted_proxies else "first")
    return numbered.select("chain").join(clients, on="chain", how="left", maintain_order="left")["hop"]


def _within(sortable: pl.Series, ranges: Sequence[str]) -> pl.Series:
    ends = _sortable(pl.Series([end for pair in address_ranges(ranges) for end in pair])).to_list()
    inside = [pl.first().is_between(pl.lit(low), pl.lit(high)) for low, high in zip(ends[::2], ends[1::2], strict=True)]
    return sortable.to_frame().select(pl.any_horizontal(inside)).to_series()


def _sortable(addresses: pl.Series) -> pl.Series:
    """Addresses as text that sorts as they do, with the two IP versions apart. Null for what is no address."""
    ipv4 = _matching(addresses, IPV4).str.split(".").list.eval(pl.element().str.zfill(3)).list.join(".")
    return ("v4 " + ipv4).fill_null(_full_ipv6(addresses))


def _full_ipv6(addresses: pl.Series) -> pl.Series:
    """Eight groups of four digits."""
    address = pl.first()
    missing = pl.lit(":0" * 8).str.head(2 * (8 - address.str.count_matches(":", literal=True).cast(pl.Int32)))
    halves = address.str.split_exact("::", 1).struct
    filled = pl.coalesce(halves[0] + missing + ":" + halves[1], address)
    groups = _matching(addresses, IPV6).to_frame().select(filled.str.split(":")).to_series()
    return groups.list.eval(pl.element().str.zfill(4)).list.join(":")


def _matching(texts: pl.Series, pattern: str) -> pl.Series:
    return texts.to_frame().select(pl.when(pl.first().str.contains(pattern)).then(pl.first())).to_series()
