from ipaddress import ip_address, ip_network

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clickbraid.errors import OptionError
from clickbraid.visitors import client_addresses, in_ranges, networks

SPARSE_IPV6 = st.lists(st.sampled_from([0, 0, 1, 0xDB8, 0xFFFE]), min_size=8, max_size=8).map(
    lambda groups: ip_address(":".join(f"{group:x}" for group in groups))
)


@given(st.lists(st.ip_addresses(v=4) | SPARSE_IPV6, min_size=1, max_size=8), st.integers(0, 32))
def test_ranges_agree_with_the_standard_library(addresses, prefix):
    network = ip_network((addresses[0], prefix * (4 if addresses[0].version == 6 else 1)), strict=False)
    found = in_ranges(pl.Series([str(address) for address in addresses]), [str(network)])
    assert found.to_list() == [address in network for address in addresses]


@given(st.lists(SPARSE_IPV6, min_size=1, max_size=8))
def test_ipv6_is_cut_to_its_network(addresses):
    found = networks(pl.Series([str(address) for address in addresses]))
    assert found.to_list() == [address.exploded[:19] for address in addresses]


def test_other_addresses_and_names_stay():
    others = ["192.0.2.1", "proxy.example", "unix:", None]
    assert networks(pl.Series([*others, "::1"])).to_list()[:-1] == others
    assert in_ranges(pl.Series(others), ["0.0.0.0/0", "::/0"]).to_list() == [True, False, False, False]


def test_a_wrong_range_is_named():
    with pytest.raises(OptionError, match=r"192\.0\.2"):
        in_ranges(pl.Series(["192.0.2.1"]), ["192.0.2"])


@pytest.mark.parametrize(
    ("header", "trusted", "client"),
    [
        ("203.0.113.7, 198.51.100.9", [], "203.0.113.7"),
        ("192.168.1.4, unknown, 203.0.113.7:5050", [], "203.0.113.7"),
        ("[2001:DB8::1]:443,+203.0.113.7", [], "2001:db8::1"),
        ("203.0.113.99, 203.0.113.7, 198.51.100.9", ["198.51.100.0/24", "10.0.0.1"], "203.0.113.7"),
        ("203.0.113.7", ["198.51.100.0/24"], "10.0.0.1"),
        ("192.168.1.4", [], "as read"),
        (None, ["10.0.0.1"], "as read"),
    ],
)
def test_the_client_behind_proxies(header, trusted, client):
    requests = pl.DataFrame({"ip": "as read", "peer": "10.0.0.1", "forwarded_for": [header, "203.0.113.1"]})
    assert client_addresses(requests, trusted)[0] == client
