"""The report as one HTML page that needs no network, and its first section for a notebook."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from clickbraid.report import rows, words
from clickbraid.report.names import FILTERS, GLOBALS, TESTS
from clickbraid.report.palette import Palette
from clickbraid.summary.records import Cluster, Summary

LARGEST_BYTES = 7_500_000


def render_report(summary: Summary) -> str:
    """Write the whole report.

    Parameters
    ----------
    summary
        What a run found. The same summary always gives the same page.

    Returns
    -------
    str
        An HTML document, to be stored as UTF-8.
    """
    detailed = [cluster for cluster in rows.by_size(summary) if cluster.sessions]
    page = _render("report.html", summary, detailed)
    # Every cluster keeps its card, but the smaller ones give up their paths and flows until the file is small enough.
    while len(page.encode()) > LARGEST_BYTES and detailed:
        detailed = detailed[: len(detailed) // 2]
        page = _render("report.html", summary, detailed)
    return page


def notebook_html(summary: Summary) -> str:
    """Write the headline figures and the clusters' cards as a fragment with no script, styled only within itself."""
    return _render("notebook.html", summary, detailed=[])


def _render(template: str, summary: Summary, detailed: list[Cluster]) -> str:
    return _templates().get_template(template).render(summary=summary, palette=Palette(summary), detailed=detailed)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        finalize=_printable,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    templates.globals.update(GLOBALS)
    templates.filters.update(FILTERS)
    templates.tests.update(TESTS)
    return templates


def _printable(value: Any) -> Any:
    """Applied to all that a template prints. What a macro returns is a subclass of str, and already done."""
    return words.plain(value) if type(value) is str else value
