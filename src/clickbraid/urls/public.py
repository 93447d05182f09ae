"""What may be named in a report, summary, model or warning: what several unrelated visitors have.

A view's `group` is always fit to share. For anything else, ask the site model's `Public`:

- `public.page()` is each view's page if that may be named, and otherwise its group.
- `public.values(table, column)` lists the campaigns, referrers or other values that may be named.
- `for_fitting(views, public)` gives views to fit a model on.
"""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from clickbraid.records import Record
from clickbraid.schema import is_logged, present
from clickbraid.tables.distinct import per_distinct
from clickbraid.tables.views import has
from clickbraid.urls import vocabulary
from clickbraid.urls.parsing import SITE
from clickbraid.urls.patterns import matches
from clickbraid.urls.privacy import MANY_VISITORS, mask_addresses
from clickbraid.urls.tokens import are_odd

SEVERAL_VISITORS, SMALL_INPUT = 3, 200  # With fewer visitors than the latter, the former are as good as many.
TINY_VISITORS, TINY_VIEWS = 10, 500  # Such an input is someone's own trial, and its plain words are all named.
MAX_NAMES, MAX_VIEWS = 100_000, 500_000
LONGEST_TEXT = 300  # A summary holds no longer name.

RARE = "{rare}"
DISGUISE = "{~"
CODE_LETTERS = dict(zip("0123456789", "qxzjvkwbgf", strict=True))  # The separator would read digits as an id.
LEVEL = rf"(?s){SITE}|^[^/].*|/[^/?]*|[?&][^&]*"
SUFFIX = r"\.[A-Za-z][A-Za-z0-9]{1,4}$"
TITLE = r"(?:[^/?&=_ +-]+[_ +-]+){3,}[^/?&=_ +-]+"  # Too many words for someone's name.
VISITORS = ("visitor_key", "visitor", "session")
WORD = r"\p{L}{3,}"


class Public(Record, frozen=True):
    """The `names` of the pages, groups and folders that `least_visitors` had, and the owner's public `patterns`."""

    names: pl.Series
    least_visitors: int
    patterns: tuple[str, ...] = ()

    def covers(self, name: pl.Expr) -> pl.Expr:
        """Whether a page, group or folder may be named."""
        return pl.any_horizontal(name.is_in(self.names.implode()), *(matches(name, text) for text in self.patterns))

    def page(self) -> pl.Expr:
        """The name to show for each row's `page`: itself, or else its `group`."""
        return pl.when(self.covers(pl.col("page"))).then("page").otherwise("group")

    def values(self, table: pl.DataFrame | pl.LazyFrame, column: str) -> pl.Series:
        """The values that may be named in a column of a table with `visitor`, such as the sessions' campaigns."""
        counted = table.lazy().group_by(column).agg(visitors=pl.col("visitor").n_unique()).drop_nulls()
        return counted.filter(pl.col("visitors") >= self.least_visitors).sort(column).collect()[column]

    def groups(self, groups: pl.Series) -> pl.Series:
        """Each group if it may be named, and otherwise its nearest public folder: `/team/{rare}`."""
        return per_distinct(groups, self._groups).alias(groups.name)

    def _groups(self, groups: pl.Series) -> pl.Series:
        rows = pl.select(~self.covers(pl.lit(groups))).to_series().arg_true()
        if rows.is_empty():
            return groups
        rare = _levels(groups.gather(rows)).filter(~self.covers(pl.col("prefix"))).unique("row", keep="first")
        folder = pl.col("prefix").str.strip_suffix(pl.col("level")) + _lead(pl.col("level"))
        return groups.clone().scatter(rows.gather(rare["row"]), rare.select(folder + RARE).to_series())

    def allows(self, text: pl.Expr) -> pl.Expr:
        """Whether each part of a rule, such as `/docs/{slug}/`, is a variable or a part of some public name."""
        parts = self.names.str.extract_all("[^/?&=]+").explode().drop_nulls().unique()
        known = pl.concat([parts, parts.str.replace(SUFFIX, "")]).implode()
        unknown = text.str.extract_all("[^/?&=]+").list.eval(
            ~(pl.element().is_in(known) | pl.element().str.contains(r"^\{\w+\}$"))
        )
        return ~unknown.list.any()

    def disguise(self, views: pl.DataFrame) -> pl.DataFrame:
        """Give rare pages meaningless names, so that a model that is fitted on these views can be shared.

        They stay distinct, and keep their public folders, their suffix, and those of their words that are public.
        """
        page, level, columns = pl.col("page"), pl.col("level"), present(["page", "referrer"], views)
        seen = pl.concat([views[column].cast(pl.String).unique().alias("page") for column in columns]).unique().sort()
        is_page = page.str.starts_with("/") | page.is_in(views["page"].unique().implode())
        rare = seen.to_frame().filter(is_page, ~self.covers(page)).with_row_index("row")
        if rare.is_empty():
            return views
        levels = _levels(rare["page"])
        code = _lead(level) + _codes(levels["prefix"])
        levels = levels.with_columns(level=pl.when(self.covers(pl.col("prefix"))).then(level).otherwise(code))
        rare = rare.join(levels.group_by("row").agg(level), on="row").join(self._words(views), on="page", how="left")
        suffix = page.str.extract(vocabulary.FILE_SUFFIX, 0).fill_null("")
        names = rare.select(level.list.join("") + pl.col("word").list.join(" ").fill_null("") + suffix).to_series()
        return views.with_columns(pl.col(columns).cast(pl.String).replace(rare["page"], names))

    def _words(self, views: pl.DataFrame) -> pl.DataFrame:
        """Each rare page's words. They are in code, unless its group's public pages or many long titles have them."""
        page, visitor = pl.col("page"), pl.col(present(VISITORS, views)[0])

        def words(pages: pl.DataFrame, text: pl.Expr) -> pl.DataFrame:
            return pages.with_columns(word=text.str.to_lowercase().str.extract_all(WORD)).explode("word")

        pages = views.select("page", "group").unique()
        rare = pages.filter(~self.covers(page))
        titles = words(rare, page.str.extract(TITLE, 0)).drop_nulls().join(views.select(page, visitor), on="page")
        common = titles.group_by("group", "word").agg(visitor.n_unique()).filter(visitor >= self.least_visitors)
        public = pl.concat(found.select("group", "word") for found in (words(pages, self.page()), common))
        found = words(rare, page).drop_nulls().sort("page", "word")
        found = found.join(
            public.unique().with_columns(public=True), on=["group", "word"], how="left", maintain_order="left"
        )
        found = found.with_columns(word=pl.when("public").then("word").otherwise(_codes(found["word"], "word")))
        return found.group_by(page).agg(pl.col("word").unique().sort())

    def file_name(self, name: str, hosts: Iterable[str]) -> str:
        """An input's name without the words that are neither usual for a log nor public: `access-….log`."""
        name = mask_addresses(pl.Series([name])).item()
        known = {
            *self.names.str.to_lowercase().str.extract_all(r"[^\W_]+").explode(),
            *re.findall(r"[^\W_]+", " ".join(hosts)),
        }

        def word(found: re.Match[str]) -> str:
            return found[0] if found[0].lower() in known or re.match(vocabulary.IN_FILE_NAMES, found[0]) else "…"

        return name if self.least_visitors == 1 else re.sub("…(?:[-_. ]…)+", "…", re.sub(r"[^\W_]+", word, name))


def is_template(group: pl.Expr) -> pl.Expr:
    """Whether a group stands for pages of one sort, and is neither a single page nor just whatever is rare."""
    return group.str.contains(r"[{*]") & ~group.str.contains(RARE, literal=True)


def fit_to_show(values: pl.Series) -> pl.Series:
    """Whether each value is short enough for a summary, and holds no address."""
    return (values.str.len_chars() <= LONGEST_TEXT) & (values == mask_addresses(values))


def for_fitting(views: pl.DataFrame, public: Public | None = None, links: pl.DataFrame | None = None) -> pl.DataFrame:
    """Views with their rare pages disguised. Those on the site map `links` are public.

    Without a `public`, that is done only to views with a `visitor` and a `group`, as clickbraid's own stages give them.
    """
    if public is None and has(views, "visitor") and has(views, "group"):
        public = learn_public(views, declared=mapped_pages(links))
    return public.disguise(views) if public else views


def mapped_pages(links: pl.DataFrame | None) -> pl.Series:
    """The pages of a site map."""
    ends = [] if links is None else [links["source"], links["target"]]
    return pl.concat([pl.Series(dtype=pl.String), *ends]).drop_nulls().unique().sort()


def is_disguised(name: pl.Expr) -> pl.Expr:
    """Whether a page or folder is one that `Public.disguise` made up."""
    return name.str.contains(DISGUISE, literal=True)


def learn_public(
    views: pl.DataFrame | pl.LazyFrame,
    *,
    patterns: Sequence[str] = (),
    declared: Iterable[str] = (),
    known: Public | None = None,
) -> Public:
    """Count the visitors of each `page` and `group`, and of each folder above them.

    The owner's `patterns` and `declared` names are public too, and so is what was `known` to be. Visitors who share an
    `address` count once, unless most do, as behind a proxy.
    """
    columns = views.collect_schema()
    visitor = next(name for name in VISITORS if name in columns)
    logged = views.lazy().head(MAX_VIEWS).filter(is_logged(views))
    table = logged.select("page", "group", pl.col("^address$"), visitor=visitor).collect()
    visitors = table["visitor"].n_unique()
    who = ["visitor", "address"] if "address" in columns and 2 * table["address"].n_unique() > visitors else ["visitor"]
    is_tiny = not known and (visitors < SEVERAL_VISITORS or (visitors < TINY_VISITORS and len(table) < TINY_VIEWS))
    least = MANY_VISITORS if visitors >= SMALL_INPUT else SEVERAL_VISITORS
    name, many = pl.col("name"), pl.min_horizontal(pl.col(who).n_unique()) >= least
    seen = pl.concat(table.select(*who, name=column) for column in ("page", "group")).drop_nulls("name")
    counted = seen.group_by(name).agg(public=many, views=pl.len()).sort("views", name, descending=True)
    counted = counted.with_columns(public=pl.any_horizontal("public", *(matches(name, text) for text in patterns)))
    sure = pl.concat([counted.filter("public")["name"], pl.Series(list(declared), dtype=pl.String)])
    rare = counted.filter(~pl.col("public"))["name"]
    levels = _levels(rare)
    beneath = levels.with_columns(name=rare.gather(levels["row"])).join(seen, on="name")
    folders = beneath.group_by("prefix").agg(public=many)
    names = [_levels(sure)["prefix"], folders.filter("public")["prefix"].sort()]
    if is_tiny:
        odd = levels.with_columns(odd=are_odd(levels["level"]) | pl.col("level").str.contains("[0-9]{5}"))
        names.append(odd.filter(~pl.col("odd").cum_max().over("row"))["prefix"])
    names += [known.names] if known else []
    kept = pl.concat(names).unique(maintain_order=True).head(MAX_NAMES).sort().alias("name")
    return Public(kept, 1 if is_tiny else least, tuple(patterns))


def _levels(names: pl.Series) -> pl.DataFrame:
    """A row for each `level` of each name, with the name's `row` and its `prefix` up to there. An event has one."""
    levels = names.to_frame("name").with_row_index("row").with_columns(level=pl.col("name").str.extract_all(LEVEL))
    end = pl.col("level").str.len_chars().cum_sum().over("row")
    return levels.explode("level").drop_nulls().select("row", "level", prefix=pl.col("name").str.head(end))


def _codes(texts: pl.Series, mark: str = "") -> pl.Series:
    """A code for each distinct text, which says nothing about it."""
    numbers = pl.Series(np.random.default_rng(0).permutation(len(texts))).gather(texts.rank("dense") - 1)
    return DISGUISE + mark + numbers.cast(pl.String).str.replace_many(CODE_LETTERS) + "}"


def _lead(level: pl.Expr) -> pl.Expr:
    return level.str.extract("^(?://|[/?&])", 0).fill_null("")


def shareable_pattern(pattern: str) -> str:
    """A pattern of paths to leave out, cut where it may begin to name someone: `/team/…`."""
    kept = re.match(r"[/*]*(?:\.?[a-z]+|wp-[a-z]+)?(?:[/*]+|$)(?:\.[a-z]+$)?|", pattern)
    return pattern if kept and kept[0] == pattern else f"{kept[0] if kept else ''}…"
