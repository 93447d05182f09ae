"""What is learned of a site before its sessions can be found."""

import polars as pl

from clickbraid.clean.visits import Norms, learn_norms
from clickbraid.pages import Groups, PageOptions, PageRules, learn_groups, learn_pages
from clickbraid.records import Record
from clickbraid.sessions.options import VisitOptions, seconds_in
from clickbraid.sessions.screening import is_log
from clickbraid.sessions.timeout import learn_timeout
from clickbraid.sessions.views import name_pages, people_views, split_evidence
from clickbraid.tables.views import has

SURE_VIEWS_AT_LEAST = 200


class VisitRules(Record, frozen=True):
    """A site's pages and groups, what its browsers and people normally do, and the timeout in seconds."""

    pages: PageRules
    groups: Groups
    norms: Norms
    timeout: float
    has_referrers: bool


def learn_rules(
    sample: pl.DataFrame,
    options: VisitOptions,
    page_options: PageOptions | None = None,
    links: pl.DataFrame | None = None,
) -> VisitRules:
    """Learn from a sample of screened rows of whole visitors."""
    page_options = page_options or PageOptions()
    rows, evidence = split_evidence(sample)
    pages, norms = learn_pages(_likely_people(rows, evidence), page_options), Norms()
    if is_log(sample) and options.rules == "default":
        norms = learn_norms(name_pages(rows, pages), evidence, options.disable)
    views = people_views(sample, pages, norms, options).rows
    timeout = learn_timeout(views) if options.timeout == "auto" else seconds_in(options.timeout)
    return VisitRules(pages, learn_groups(views["page"], options=page_options), norms, timeout, has(rows, "referrer"))


def _likely_people(rows: pl.DataFrame, evidence: pl.DataFrame) -> pl.DataFrame:
    """Robots are told by their referrers, so the site's hosts come first: from those who load assets, if enough do."""
    if not is_log(rows):
        return rows
    sure = rows.join(evidence.filter(kind="asset"), on="visitor_key", how="semi", maintain_order="left")
    return sure if len(sure) >= SURE_VIEWS_AT_LEAST else rows
