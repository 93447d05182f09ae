"""Groups of pages, such as /product/{id}, learned from the tree of a site's URLs.

At each node the children of one shape either keep their names or merge into a variable. What lies below merged
children is then judged together.
"""

from collections.abc import Callable
from functools import cached_property

import polars as pl
from msgspec import field
from msgspec.structs import replace

from clickbraid.records import Record
from clickbraid.tables.distinct import Memo, stable_hash
from clickbraid.urls import vocabulary
from clickbraid.urls.languages import learn_editions, section_of, with_variable, without_language
from clickbraid.urls.options import PageOptions
from clickbraid.urls.parsing import SITE
from clickbraid.urls.patterns import is_elsewhere
from clickbraid.urls.public import Public
from clickbraid.urls.rules import PageRules
from clickbraid.urls.spellings import Spellings

GROUP_DEPTH = 8
SHAPES = {
    "mask": r"^[^/]{0,10}\{[a-z]+\}$",
    "number": "^-?[0-9]+$",
    "date": "^(?:19|20)[0-9]{2}-[01][0-9](?:-[0-3][0-9])?$",
    "code": "^(?:[0-9A-Fa-f-]{32,36}|[A-Z0-9]*[0-9][A-Z0-9]{3,}|[A-Za-z0-9]*[-_]?[0-9]{5,})$",
    "slug": "[^-_ +][-_ +]+[^-_ +]+[-_ +]+[^-_ +]|^[0-9]{2,}-[^0-9]",
    "label": "[0-9]",
}
SCRIPTS = (".php", ".asp", ".aspx", ".ashx", ".jsp", ".cgi", ".cfm", ".do")
# What a shape becomes at a node that has no rule for it. Other shapes keep their names.
USUAL_VARIABLES = {"number": "{id}", "date": "{date}", "code": "{id}", "slug": "{slug}"}
KEEP = ""
RULE_SCHEMA = {"node": pl.String, "key": pl.String, "variable": pl.String}

MAX_LEARNED_PAGES = 50_000
MAX_RULES = 5000
# How many siblings make a family. More are needed where they are likely to be distinct pages, as on a small site.
SMALL_FAMILY, FAMILY, LARGE_FAMILY = 5, 10, 30
SMALL_SITE = 100
# A page with this share of all views stays apart from siblings that it towers over.
MAIN_SHARE = 0.02
# The words at the top of a site are its main pages. This many keep their names.
TOP_NAMES = 100
# A section has this share of all views, and this many children that its siblings lack, or most of its views in such.
SECTION_CHILDREN, SECTION_SHARE = 4, 0.002
# A variable at the top or in a query that takes this share of all views says nothing. Its busiest pages stay apart.
FLAT_SHARE, FLAT_NAMES = 0.8, 1000

NAMED_SHAPES = ("word", "slug", "label")
HAS_LEVELS = "^(?:https?://[^/]*)?/+[^/]"
TOP_NODE = "^(?:(?:https?:)?//[^/]*)?(?:/[a-z]{2}(?:[-_][A-Za-z]{2})?)?/$"


def walk(pages: pl.DataFrame, rules_for: Callable[[pl.DataFrame], pl.DataFrame]) -> pl.DataFrame:
    """Add the `template` of each `page`, in no particular order.

    At each depth, `rules_for` is shown the pages that reach it, each with its `node` (the template so far), its level's
    `name` and `shape`, and the level `below`. It returns rules: a `variable` for a `node` and a `key`, which is a
    shape, or `=` and one name.
    """
    page, levels, template = pl.col("page"), pl.col("levels"), pl.col("template")
    parts = page.str.replace(SITE, "").str.splitn("?", 2).struct
    path_levels = parts[0].str.extract_all("/[^/]+|^/$")
    query_levels = ("?" + parts[1]).fill_null("").str.extract_all("[?&][^&]+")
    pages = pages.with_columns(levels=path_levels.list.concat(query_levels), template=page.str.extract(SITE, 0))
    pages = pages.with_columns(template.fill_null(""))
    finished, describe = [], Memo(_describe)
    describe(pages["levels"].list.head(GROUP_DEPTH).explode())  # All at once is quicker than a depth at a time.
    for depth in range(GROUP_DEPTH):
        finished.append(pages.filter(levels.list.len() <= depth).drop("levels"))
        pages = pages.filter(levels.list.len() > depth)
        if pages.is_empty():
            break
        level = pages.hstack(describe(pages["levels"].list.get(depth)))
        level = level.with_columns(node=template + pl.col("lead"), below=levels.list.get(depth + 1, null_on_oob=True))
        pages = _descend(level, rules_for(level)).select(pages.columns)
    deeper = pl.when(levels.list.len() > GROUP_DEPTH).then(template + "/…").otherwise(template)
    return pl.concat([*finished, pages.with_columns(deeper).drop("levels")])


def _describe(levels: pl.Series) -> pl.DataFrame:
    level, name = pl.col("level"), pl.col("name")
    lead = pl.when(level.str.starts_with("/")).then(pl.lit("/")).otherwise(level.str.extract("^.(?:[^=]*=)?", 0))
    suffix = level.str.extract(r"[^/](\.(?:tar\.)?[A-Za-z][A-Za-z0-9]{1,4})$").fill_null("")
    shape = pl.coalesce(
        pl.when(pl.col("suffix").is_in(SCRIPTS), name.str.contains("^[A-Za-z_-]{1,20}$")).then(pl.lit("script")),
        *(pl.when(name.str.contains(pattern)).then(pl.lit(shape)) for shape, pattern in SHAPES.items()),
        pl.lit("word"),
    )
    return (
        levels.to_frame("level")
        .with_columns(lead=lead, suffix=suffix)
        .select("lead", "suffix", name=level.str.strip_prefix(pl.col("lead")).str.strip_suffix(pl.col("suffix")))
        .with_columns(shape=shape)
    )


def _descend(rows: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    level, rules, key = rows.lazy(), known.lazy(), pl.col("key")
    by_name = rules.filter(key.str.starts_with("=")).select("node", name=key.str.slice(1), exception="variable")
    by_shape = rules.select("node", "variable", shape=key)
    level = level.join(by_name, on=["node", "name"], how="left").join(by_shape, on=["node", "shape"], how="left")
    variable = pl.coalesce("exception", "variable", usual_variable())
    written = pl.when(variable == KEEP).then("name").otherwise(variable)
    return level.with_columns(template=pl.concat_str("node", written, "suffix")).collect(engine="in-memory")


def usual_variable() -> pl.Expr:
    """The variable for each `shape`, where no rule says otherwise."""
    return pl.col("shape").replace_strict(USUAL_VARIABLES, default=KEEP, return_dtype=pl.String)


class Groups(Record, frozen=True, dict=True):
    """A site's groups: the user's own `patterns`, then the `rules` that `learn_groups` found for `walk`.

    The pages of language `editions` are grouped together, and the groups in `translated` sections get `{lang}`.
    Patterns follow the `spellings` of pages, and know that pages with no host are on the `main_site`.
    """

    rules: pl.DataFrame
    patterns: tuple[str, ...] = ()
    editions: dict[str, str] = field(default_factory=dict)
    translated: tuple[str, ...] = ()
    spellings: Spellings = Spellings()
    main_site: str | None = None

    def of(self, pages: pl.Series) -> pl.Series:
        """The group of each page, whether or not it was seen in learning. An event name is its own group."""
        return self._memo(pages.cast(pl.String)).to_series()

    @cached_property
    def _memo(self) -> Memo:
        return Memo(self._of_distinct)

    def matches(self, page: pl.Expr, pattern: str, *, placeholders: bool = True) -> pl.Expr:
        """Whether a page or a group of this site fits a pattern."""
        fits = self.spellings.matches(page, pattern, placeholders=placeholders)
        return fits & page.str.contains(SITE) if self.main_site and is_elsewhere(pattern, self.main_site) else fits

    def of_public(self, public: Public) -> "Groups":
        """These groups without the rules that name something rare."""
        name = pl.when(pl.col("key").str.starts_with("=")).then("key").otherwise(pl.lit(""))
        sections = pl.DataFrame({"name": self.translated}, {"name": pl.String}).filter(public.allows(pl.col("name")))
        return replace(
            self, rules=self.rules.filter(public.allows(pl.col("node") + name)), translated=tuple(sections["name"])
        )

    def _of_distinct(self, pages: pl.Series) -> pl.DataFrame:
        page, group = pl.col("page"), pl.col("group")
        frame = pages.to_frame("page").with_columns(plain=without_language(page, self.editions))
        is_translated = (page != pl.col("plain")) | section_of(group).is_in(self.translated)
        learned = pl.when(is_translated).then(with_variable(group)).otherwise(group) if self.editions else group
        frame = frame.with_columns(group=self._templates(frame["plain"]))
        return frame.select(group=pl.coalesce(self._own_group(), learned))

    def _templates(self, pages: pl.Series) -> pl.Series:
        page, template = pl.col("page"), pl.col("template")
        frame = pages.to_frame("page").with_row_index("row")
        templates = walk(frame.filter(page.str.contains(HAS_LEVELS)), lambda _: self.rules).drop("page")
        # A page with no variable is its own group, slashes and all.
        learned = pl.when(template.str.contains("[{…]")).then(template)
        frame = frame.join(templates, on="row", how="left", maintain_order="left")
        return frame.select(pl.coalesce(learned, page)).to_series()

    def _own_group(self) -> pl.Expr:
        named = (pl.when(self.matches(pl.col("page"), pattern)).then(pl.lit(pattern)) for pattern in self.patterns)
        return pl.coalesce(*named, pl.lit(None, pl.String))


def learn_groups(pages: pl.Series, options: PageOptions | None = None, named_by: PageRules | None = None) -> Groups:
    """Learn a site's groups from the page of each view. Those in the `options` come before the learned ones.

    >>> pages = pl.Series(["/", "/product/17", "/product/23", "/2016/01/07/hello"])
    >>> learn_groups(pages).of(pages).to_list()
    ['/', '/product/{id}', '/product/{id}', '/{year}/{month}/{day}/{slug}']
    """
    options, named_by = options or PageOptions(), named_by or PageRules()
    groups = Groups(pl.DataFrame(), tuple(options.groups), spellings=named_by.spellings, main_site=named_by.sites.main)
    counted = pages.cast(pl.String).alias("page").value_counts(name="views")
    if len(counted) > MAX_LEARNED_PAGES:
        drawn = counted.with_columns(draw=stable_hash(counted["page"]))
        counted = drawn.top_k(MAX_LEARNED_PAGES, by=["views", "draw"]).drop("draw")
    views = counted["views"].to_numpy().sum()
    word_family = FAMILY if len(counted) < SMALL_SITE else SMALL_FAMILY
    levels = [pl.DataFrame(schema={**RULE_SCHEMA, "views": counted["views"].dtype})]

    def learn_level(level: pl.DataFrame) -> pl.DataFrame:
        levels.append(_judge(_children(level.lazy()), views, word_family).collect(engine="in-memory"))
        return levels[-1]

    page, editions = pl.col("page"), learn_editions(counted)
    counted = counted.with_columns(own=groups._own_group(), plain=without_language(page, editions))
    counted = counted.filter(pl.col("own").is_null())
    merged = counted.group_by(page="plain").agg(pl.sum("views"))
    walk(merged.filter(page.str.contains(HAS_LEVELS)), learn_level)
    rules = pl.concat(levels, how="diagonal").sort("views", "node", "key", descending=True).head(MAX_RULES)
    groups = replace(groups, rules=rules.drop("views"), editions=editions)
    if not editions:
        return groups
    sections = pl.select(section_of(pl.lit(groups._templates(counted.filter(page != pl.col("plain"))["plain"]))))
    return replace(groups, translated=tuple(sections.to_series().unique().sort()))


def _children(level: pl.LazyFrame) -> pl.LazyFrame:
    """A row for each name at each node, busiest first. Its `own` children are those that no sibling has."""
    below, views = pl.col("below"), pl.col("views")
    return (
        level.group_by("node", "name", "shape", "below")
        .agg(views.sum())
        .with_columns(own=below.is_not_null() & (pl.len().over("node", "below") == 1))
        .group_by("node", "name", "shape")
        .agg(
            views.sum(),
            ending=(views * below.is_null()).sum() / views.sum(),
            own_children=pl.col("own").sum(),
            own_share=(views * pl.col("own")).sum() / views.sum(),
            is_folder=below.str.starts_with("/").any(),
        )
        .sort("views", "name", descending=[True, False])
    )


def _judge(children: pl.LazyFrame, all_views: int, word_family: int) -> pl.LazyFrame:
    """The rules for one level: those for shapes that depart from the usual, and the names that stay."""
    families = _families(children, word_family)
    variable = pl.col("variable")
    children = children.join(families.drop("views"), on=["node", "shape"], maintain_order="left")
    exceptions = children.filter(variable != KEEP).filter(_keeps_its_name(pl.col("views") / all_views))
    return pl.concat(
        [
            families.filter(variable != usual_variable()).select("node", "variable", "views", key="shape"),
            exceptions.select("node", pl.lit(KEEP).alias("variable"), "views", key="=" + pl.col("name")),
        ]
    )


def _keeps_its_name(share: pl.Expr) -> pl.Expr:
    """Whether a child is unlike the family that it would join."""
    shape, top, is_folder = pl.col("shape"), pl.col("top"), pl.col("is_folder")
    place = pl.int_range(pl.len()).over("node", "shape")
    few_siblings = pl.len().over("node") < LARGE_FAMILY
    leads_elsewhere = (shape == "word") & few_siblings & (pl.col("own_share") > 0.5)
    is_section = ((pl.col("own_children") >= SECTION_CHILDREN) | leads_elsewhere) & (share >= SECTION_SHARE)
    folder_among_pages = is_folder & (is_folder.mean().over("node") < 0.2)
    towers = few_siblings & (share >= MAIN_SHARE) & (share >= 4 * share.mean().over("node"))
    is_main = pl.col("name").str.contains(vocabulary.HUB) | (top & (place < TOP_NAMES)) | towers
    is_flat = (top | pl.col("query")) & ((share * pl.col("ending")).sum().over("node") >= FLAT_SHARE)
    return (
        ((shape == "word") & (is_main | folder_among_pages | is_section))
        | ((shape == "slug") & is_section)
        | (is_flat & (place < FLAT_NAMES))
    )


def _families(children: pl.LazyFrame, word_family: int) -> pl.LazyFrame:
    """The `variable` for each shape at each node."""
    node, name, shape, parent = pl.col("node"), pl.col("name"), pl.col("shape"), pl.col("parent")
    variable = (
        pl.when(shape == "number")
        .then(_variable_for_numbers())
        .when(shape.is_in(NAMED_SHAPES))
        .then(_variable_for_names(word_family))
        .otherwise(usual_variable())
    )
    return (
        children.with_columns(year=name.str.contains("^(?:199|20[0-3])[0-9]$"), digits=name.str.len_bytes())
        .group_by("node", "shape")
        .agg(pl.col("views").sum(), pl.col("year", "digits").mean(), pl.col("is_folder").any(), count=pl.len())
        .with_columns(parent=node.str.extract("([^/?&=]*)[/=]$").fill_null(""))
        .with_columns(
            top=node.str.contains(TOP_NODE),
            query=~node.str.ends_with("/"),
            steps=parent.str.contains(vocabulary.BEFORE_STEPS),
        )
        .select("node", "shape", "views", "top", "query", variable=variable.fill_null(KEEP))
    )


def _variable_for_numbers() -> pl.Expr:
    parent = pl.col("parent")
    return (
        pl.when(pl.col("year") >= 0.8, pl.col("is_folder"))
        .then(pl.lit("{year}"))
        .when(parent.is_in(["{year}", "{month}"]), pl.col("digits") <= 2)
        .then(parent.replace({"{year}": "{month}", "{month}": "{day}"}))
        .when(parent.str.contains(vocabulary.BEFORE_PAGE_NUMBER))
        .then(pl.lit("{n}"))
        .when((pl.col("count") >= FAMILY) | ~pl.any_horizontal("top", "query", "steps"))
        .then(pl.lit("{id}"))
    )


def _variable_for_names(word_family: int) -> pl.Expr:
    shape, count, top, query, steps = (pl.col(column) for column in ("shape", "count", "top", "query", "steps"))
    names = (count * shape.is_in(NAMED_SHAPES)).sum().over("node")
    slugs = (count * (shape == "slug")).sum().over("node")
    enough = pl.when(top).then(TOP_NAMES).when(query | steps).then(LARGE_FAMILY).otherwise(word_family)
    mostly_slugs = ~top & ~query & (slugs >= SMALL_FAMILY) & (2 * slugs > names)
    all_merge = (names >= enough) | mostly_slugs | pl.col("parent").is_in(["{month}", "{day}", "{date}"])
    is_family = count >= pl.when(top | query | steps).then(FAMILY).otherwise(SMALL_FAMILY)
    return (
        pl.when(shape == "label", is_family, 2 * count > names)
        .then(pl.lit("{id}"))
        .when(all_merge | (is_family & (shape == "slug")))
        .then(pl.lit("{slug}"))
    )
