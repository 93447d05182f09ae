"""Who made each request: their address, their browser and, where one is logged, their id."""

from clickbraid.visitors.addresses import address_ranges, are_forwarded, client_addresses, in_ranges, networks
from clickbraid.visitors.agents import devices, looks_like_browser, software
from clickbraid.visitors.ids import hashed_ids, link_ids, logged_ids, needs_linking, split_shared_logins

__all__ = [
    "address_ranges",
    "are_forwarded",
    "client_addresses",
    "devices",
    "hashed_ids",
    "in_ranges",
    "link_ids",
    "logged_ids",
    "looks_like_browser",
    "needs_linking",
    "networks",
    "software",
    "split_shared_logins",
]
