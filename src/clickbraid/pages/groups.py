"""Groups of pages, such as /product/{id}, learned from the tree of a site's URLs.

At each node the children of one shape either keep their names or merge into a variable. What lies below merged
children is then judged together.
"""

import polars as pl

from clickbraid.pages import vocabulary
from clickbraid.pages.options import PageOptions, matches
from clickbraid.pages.templates import KEEP, RULE_SCHEMA, usual_variable, walk
from clickbraid.records import Record
from clickbraid.tables.distinct import per_distinct, stable_hash

MAX_LEARNED_PAGES = 50_000
MAX_RULES = 5000
# How many siblings make a family: of slugs or labels, of words, and of a query's words.
SMALL_FAMILY, FAMILY, LARGE_FAMILY = 4, 10, 30
# The words at the top of a site are its main pages. This many keep their names.
TOP_NAMES = 100
# A section has this many children that its siblings lack, and this share of all views.
SECTION_CHILDREN, SECTION_SHARE = 4, 0.002
# A variable at the top or in a query that takes this share of all views says nothing. Its busiest pages stay apart.
FLAT_SHARE, FLAT_NAMES = 0.8, 1000

HAS_LEVELS = "^(?:https?://[^/]*)?/+[^/]"
TOP_NODE = "^(?:https?://[^/]*)?(?:/[a-z]{2}(?:[-_][A-Za-z]{2})?)?/$"


class Groups(Record, frozen=True):
    """A site's groups: the user's own `patterns`, then the `rules` that `learn_groups` found for `templates.walk`."""

    rules: pl.DataFrame
    patterns: tuple[str, ...] = ()

    def of(self, pages: pl.Series) -> pl.Series:
        """The group of each page, whether or not it was seen in learning. An event name is its own group."""
        return per_distinct(pages.cast(pl.String), self._of_distinct)

    def _of_distinct(self, pages: pl.Series) -> pl.Series:
        page, template = pl.col("page"), pl.col("template")
        frame = pages.to_frame("page").with_row_index("row")
        templates = walk(frame.filter(page.str.contains(HAS_LEVELS)), lambda _: self.rules).drop("page")
        # A page with no variable is its own group, slashes and all.
        learned = pl.when(template.str.contains("[{…]")).then(template)
        frame = frame.join(templates, on="row", how="left", maintain_order="left")
        return frame.select(group=pl.coalesce(_own_group(self.patterns), learned, page)).to_series()


def learn_groups(pages: pl.Series, options: PageOptions | None = None) -> Groups:
    """Learn a site's groups.

    Parameters
    ----------
    pages
        The page of each view, so that popular pages repeat.
    options
        Its `groups` take precedence over what is learned.

    Examples
    --------
    >>> pages = pl.Series(["/", "/product/17", "/product/23", "/2016/01/07/hello"])
    >>> learn_groups(pages).of(pages).to_list()
    ['/', '/product/{id}', '/product/{id}', '/{year}/{month}/{day}/{slug}']
    """
    patterns = tuple(options.groups) if options else ()
    counted = pages.cast(pl.String).alias("page").value_counts(name="views")
    if len(counted) > MAX_LEARNED_PAGES:
        drawn = counted.with_columns(draw=stable_hash(counted["page"]))
        counted = drawn.top_k(MAX_LEARNED_PAGES, by=["views", "draw"]).drop("draw")
    views = counted["views"].to_numpy().sum()
    levels = [pl.DataFrame(schema={**RULE_SCHEMA, "views": counted["views"].dtype})]

    def learn_level(level: pl.DataFrame) -> pl.DataFrame:
        levels.append(_judge(_children(level), views))
        return levels[-1]

    walk(counted.filter(pl.col("page").str.contains(HAS_LEVELS), _own_group(patterns).is_null()), learn_level)
    rules = pl.concat(levels).sort("views", "node", "key", descending=True).head(MAX_RULES)
    return Groups(rules.drop("views"), patterns)


def _own_group(patterns: tuple[str, ...]) -> pl.Expr:
    named = (pl.when(matches(pl.col("page"), pattern)).then(pl.lit(pattern)) for pattern in patterns)
    return pl.coalesce(*named, pl.lit(None, pl.String))


def _children(level: pl.DataFrame) -> pl.DataFrame:
    """A row for each name at each node, busiest first."""
    below, views = pl.col("below"), pl.col("views")
    return (
        level.group_by("node", "name", "shape", "below")
        .agg(views.sum())
        .with_columns(own=below.is_not_null() & (pl.len().over("node", "below") == 1))
        .group_by("node", "name", "shape")
        .agg(
            views.sum(),
            ending=(views * below.is_null()).sum(),
            own_children=pl.col("own").sum(),
            is_folder=below.str.starts_with("/").any(),
        )
        .sort("views", "name", descending=[True, False])
    )


def _judge(children: pl.DataFrame, all_views: int) -> pl.DataFrame:
    """The rules for one level: those for shapes that depart from the usual, and the names that stay."""
    node, name, shape, views, variable = (pl.col(column) for column in ("node", "name", "shape", "views", "variable"))
    families = _families(children)
    children = children.join(families.drop("views"), on=["node", "shape"], maintain_order="left").filter(
        variable != KEEP
    )
    place = pl.int_range(pl.len()).over("node", "shape")
    is_section = (pl.col("own_children") >= SECTION_CHILDREN) & (views >= SECTION_SHARE * all_views)
    folder_among_pages = pl.col("is_folder") & (pl.col("is_folder").mean().over("node") < 0.2) & (shape == "word")
    is_main = (shape == "word") & (name.str.contains(vocabulary.ROUTE) | (pl.col("top") & (place < TOP_NAMES)))
    siblings = pl.len().over("node")
    stands_out = (siblings < LARGE_FAMILY) & (views >= 0.02 * all_views) & (views >= 4 * views.mean().over("node"))
    is_main |= (shape == "word") & stands_out
    is_flat = (pl.col("top") | pl.col("query")) & (pl.col("ending").sum().over("node") >= FLAT_SHARE * all_views)
    stays = (
        (is_section & shape.is_in(["word", "slug"])) | folder_among_pages | is_main | (is_flat & (place < FLAT_NAMES))
    )
    return pl.concat(
        [
            families.filter(variable != usual_variable()).select(node, key=shape, variable=variable, views=views),
            children.filter(stays).select(node, key="=" + name, variable=pl.lit(KEEP), views=views),
        ]
    )


def _families(children: pl.DataFrame) -> pl.DataFrame:
    """The `variable` for each shape at each node."""
    node, name, shape, count = pl.col("node"), pl.col("name"), pl.col("shape"), pl.col("count")
    top, query = pl.col("top"), pl.col("query")
    parent = node.str.extract("([^/?&=]*)[/=]$").fill_null("")
    families = (
        children.with_columns(year=name.str.contains("^(?:199|20[0-3])[0-9]$"), digits=name.str.len_bytes())
        .group_by("node", "shape")
        .agg(pl.col("views").sum(), pl.col("year", "digits").mean(), pl.col("is_folder").any(), count=pl.len())
        .with_columns(top=node.str.contains(TOP_NODE), query=~node.str.ends_with("/"), parent=parent)
    )
    parent = pl.col("parent")
    is_step = parent.str.contains(vocabulary.BEFORE_STEP)
    number = (
        pl.when(pl.col("year") >= 0.8, pl.col("is_folder"))
        .then(pl.lit("{year}"))
        .when(parent.is_in(["{year}", "{month}"]), pl.col("digits") <= 2)
        .then(parent.replace({"{year}": "{month}", "{month}": "{day}"}))
        .when(parent.str.contains("(?i)^paged?$|start$|offset$"))
        .then(pl.lit("{n}"))
        .when((count >= FAMILY) | ~(top | query | is_step))
        .then(pl.lit("{id}"))
    )
    named = (count * shape.is_in(["word", "slug", "label"])).sum().over("node")
    dated = parent.is_in(["{month}", "{day}", "{date}"])
    merges_words = dated | (named >= pl.when(top).then(TOP_NAMES).when(query).then(LARGE_FAMILY).otherwise(FAMILY))
    slugs = (count * (shape == "slug")).sum().over("node")
    merges_words |= ~top & ~query & (slugs >= SMALL_FAMILY) & (2 * slugs > named)
    is_family = count >= pl.when(top | query).then(FAMILY).otherwise(SMALL_FAMILY)
    mostly_labels = is_family & (count >= 0.6 * named) & ~is_step
    variable = (
        pl.when(shape == "number")
        .then(number)
        .when(shape == "label", mostly_labels)
        .then(pl.lit("{id}"))
        .when(shape.is_in(["word", "slug", "label"]))
        .then(pl.when(merges_words | (is_family & (shape == "slug"))).then(pl.lit("{slug}")))
        .otherwise(usual_variable())
    )
    return families.select("node", "shape", "views", "top", "query", variable=variable.fill_null(KEEP))
