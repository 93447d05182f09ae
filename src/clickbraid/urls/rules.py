"""What was learned of a site's URLs, and how it turns requests into pages, referrers and sources."""

from functools import cached_property

import polars as pl
from msgspec.structs import replace

from clickbraid.records import Record
from clickbraid.tables.distinct import Memo, encode, per_distinct
from clickbraid.tables.views import has
from clickbraid.urls.options import PageOptions
from clickbraid.urls.parameters import Parameter, add_content, learn_parameters
from clickbraid.urls.parsing import normalise_paths, split_urls
from clickbraid.urls.privacy import Masks, learn_masks
from clickbraid.urls.referrers import (
    is_own,
    learn_hosts,
    rare_hosts,
    site_names,
    source_of_host,
    source_of_view,
    split_referrers,
)
from clickbraid.urls.sites import NAMED_SITE, Sites, hosts_and_paths, learn_sites, served_hosts
from clickbraid.urls.spellings import Spellings, learn_spellings

OPTIONAL_COLUMNS = {
    "query": pl.String,
    "referrer": pl.String,
    "host": pl.String,
    "user": pl.String,
    "bytes": pl.Int64,
    "status": pl.Int32,
}


class PageRules(Record, frozen=True, dict=True):
    """A site's own hosts, content parameters, masks, and the ways its pages are spelt. `learn_pages` makes them."""

    hosts: tuple[str, ...] = ()
    parameters: tuple[Parameter, ...] = ()
    masks: Masks = Masks()
    sites: Sites = Sites()
    spellings: Spellings = Spellings()
    rare_hosts: tuple[str, ...] = ()  # Own hosts that are neither shown nor stored.

    @property
    def content_parameters(self) -> list[str]:
        """The names of the query parameters that identify content."""
        return sorted({parameter.name for parameter in self.parameters if parameter.name})

    def pages(self, path: pl.Series, query: pl.Series, host: pl.Series | None = None) -> pl.Series:
        """The page of each request: its site if there are several, its masked path, and its content parameters."""
        blank = pl.repeat(None, len(path), dtype=pl.String, eager=True)
        parts = path, query if self.parameters else blank, host if self.sites.named and host is not None else blank
        return self._page_memo(*(part.cast(pl.String) for part in parts)).to_series()

    def referrers(self, referrer: pl.Series) -> pl.Series:
        """The page where a referrer is the site's own, the bare host where it is not, and null where there is none."""
        return self._referrer_memo(referrer.cast(pl.String)).to_series()

    def sources(self, referrer: pl.Series, query: pl.Series) -> pl.Series:
        """How each view was reached: `direct`, `internal`, `campaign`, or as `source_of_host` says."""
        return self._source_memo(referrer.cast(pl.String), query.cast(pl.String)).to_series()

    @cached_property
    def _page_memo(self) -> Memo:
        return Memo(self._pages)

    @cached_property
    def _referrer_memo(self) -> Memo:
        return Memo(self._referrers)

    @cached_property
    def _source_memo(self) -> Memo:
        return Memo(self._sources)

    def _pages(self, path: pl.Series, query: pl.Series, host: pl.Series) -> pl.DataFrame:
        if self.sites.named:
            host, path = hosts_and_paths(host, path)
        pages = per_distinct(path, lambda paths: self.masks.apply(normalise_paths(paths)))
        pages = add_content(pages, query, self.parameters)
        if self.sites.named:
            pages = (self.sites.origins(host) + pages).zip_with(pages.str.starts_with("/"), pages)
        return per_distinct(pages, self.spellings.fold).to_frame("page")

    def _referrers(self, urls: pl.Series) -> pl.DataFrame:
        parts = split_referrers(urls).with_columns(own=is_own(pl.col("host"), self.hosts + self.rare_hosts))
        own = parts.select(pl.when("own").then(pl.col("path", "query")))
        return parts.select(referrer=pl.coalesce(self.pages(own["path"], own["query"], parts["host"]), "host"))

    def _sources(self, urls: pl.Series, query: pl.Series) -> pl.DataFrame:
        host = pl.col("host")
        internal = pl.col("path").is_not_null() & is_own(host, self.hosts + self.rare_hosts)
        source = pl.when(internal).then(pl.lit("internal")).otherwise(source_of_host(host))
        origins = per_distinct(urls, lambda distinct: distinct.str.extract("^[^/]*(?://[^/]*)?/?", 0))
        referred = per_distinct(origins, lambda distinct: split_referrers(distinct).select(referred=source))
        return referred.with_columns(query=query).select(source=source_of_view(pl.col("referred"), pl.col("query")))

    def name(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Add `page` and `source` to rows with `path` and `query`, and write `referrer` as a page or a host."""
        host = rows.get_column("host", default=None)
        named = rows.with_columns(page=self.pages(rows["path"], rows["query"], host))
        if "referrer" not in rows.columns:
            return named
        referrer = rows["referrer"].cast(pl.String)
        if self.sites.named and host is not None:  # A referrer that is a bare path is on the request's own site.
            is_path = referrer.str.contains("^/(?:[^/]|$)")
            referrer = (self.sites.origins(host) + referrer).zip_with(is_path, referrer)
        pages = self.referrers(referrer)
        if self.sites.named and host is not None:
            # A link from another of the site's hosts sends only that host's origin, whichever page it is on.
            origins = pages.str.extract("^(//[^/]*)?/$", 0).str.strip_suffix("/")
            pages = pages.set((origins != self.sites.origins(host)).fill_null(False), None)
        return named.with_columns(referrer=pages, source=self.sources(referrer, rows["query"]))

    def links(self, links: pl.DataFrame) -> pl.DataFrame:
        """Write the `source` and `target` of a site map as pages, leaving out links to and from other sites."""
        if self.sites.named:  # A link with no host is on every site.
            hostless = pl.all_horizontal(pl.col("source", "target").str.contains("^/(?:[^/]|$)").fill_null(True))
            copies = (
                links.filter(hostless).with_columns(pl.col("source", "target").str.replace("^", f"//{site}"))
                for site in self.sites.named
            )
            links = pl.concat([links, *copies])
        for end in ("source", "target"):
            parts = split_urls(links[end])
            own = parts.select(is_own(pl.col("host"), self.hosts + self.rare_hosts)).to_series() | (not self.hosts)
            links = links.with_columns(self.pages(parts["path"], parts["query"], parts["host"]).alias(end)).filter(own)
        return links


def learn_pages(rows: pl.DataFrame, options: PageOptions | None = None) -> PageRules:
    """Learn a site's own hosts, its content parameters, what to mask, and which spellings are one page.

    `rows` are the requests of some whole visitors who are likely to be people, by visitor and in click order. They have
    at least `visitor_key` and `path`.
    """
    options = options or PageOptions()
    status = pl.col("status").fill_null(200)
    rows = (
        rows.select(
            "visitor_key",
            "path",
            *(
                (pl.col(name) if name in rows.columns else pl.lit(None)).cast(dtype).alias(name)
                for name, dtype in OPTIONAL_COLUMNS.items()
            ),
        )
        .filter(pl.col("path").is_not_null(), status < 400)
        .with_columns(pl.when(status == 200).then("bytes"))
    )
    written = rows.filter(pl.col("status").is_null(), pl.col("path").str.contains(NAMED_SITE))["path"]
    if len(written):
        rows = rows.with_columns(hosts_and_paths(rows["host"], rows["path"]))
    served = served_hosts(rows)
    hosts = tuple(site_names(pl.Series(options.hosts, dtype=pl.String))) or learn_hosts(rows, served["host"].to_list())
    rows = rows.with_columns(_ways_in(rows, hosts))
    rare = rare_hosts(rows, hosts[max(len(served), 1) :]) if hosts[1:] and not options.hosts else ()
    hosts = tuple(host for host in hosts if host not in rare)
    codes, paths = encode(rows["path"])
    paths = normalise_paths(paths)
    masks = learn_masks(rows.with_columns(path=paths[codes]), options.public_paths)
    masked = rows.select("visitor_key", "query", "bytes", "linked", path=masks.apply(paths)[codes])
    rules = PageRules(hosts, learn_parameters(masked, options), masks, learn_sites(served, written), rare_hosts=rare)
    if options.rules == "li2009":
        return rules
    shown = rows.filter((status < 300) | (status == 304))
    views = shown.select("visitor_key", "bytes", page=rules.pages(shown["path"], shown["query"], shown["host"]))
    return replace(rules, spellings=learn_spellings(views))


def _ways_in(rows: pl.DataFrame, hosts: tuple[str, ...]) -> pl.DataFrame:
    """Whether each request was `linked` from the site, or `searched` for."""
    if not has(rows, "referrer"):  # Any but a visitor's first may have been.
        return rows.select(linked=~pl.col("visitor_key").is_first_distinct(), searched=False)
    sources = per_distinct(rows["referrer"], lambda urls: PageRules(hosts).sources(urls, urls.clear(len(urls))))
    return pl.DataFrame({"linked": sources == "internal", "searched": sources == "search"})
