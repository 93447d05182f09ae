"""From URLs to pages and their groups, free of tracking and of private values."""

from clickbraid.pages.groups import Groups, learn_groups
from clickbraid.pages.hosts import is_own, site_names
from clickbraid.pages.options import PageOptions, matches
from clickbraid.pages.referrers import as_pages, referring_pages
from clickbraid.pages.rules import PageRules, learn_pages
from clickbraid.pages.site_map import LINK_SCHEMA, as_links, read_links
from clickbraid.pages.urls import beyond_limits, split_urls, url_tokens

__all__ = [
    "LINK_SCHEMA",
    "Groups",
    "PageOptions",
    "PageRules",
    "as_links",
    "as_pages",
    "beyond_limits",
    "is_own",
    "learn_groups",
    "learn_pages",
    "matches",
    "read_links",
    "referring_pages",
    "site_names",
    "split_urls",
    "url_tokens",
]
