"""From URLs to pages and their groups, free of tracking and of private values."""

from clickbraid.pages.groups import Groups, learn_groups
from clickbraid.pages.options import PageOptions
from clickbraid.pages.referrers import referring_pages
from clickbraid.pages.rules import PageRules, learn_pages
from clickbraid.pages.urls import split_urls, url_tokens

__all__ = [
    "Groups",
    "PageOptions",
    "PageRules",
    "learn_groups",
    "learn_pages",
    "referring_pages",
    "split_urls",
    "url_tokens",
]
