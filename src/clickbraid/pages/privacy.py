"""Masking what is private in a path. A segment is judged by its shape and its place, so one sighting is enough."""

import polars as pl

from clickbraid.pages import vocabulary
from clickbraid.pages.options import matches
from clickbraid.records import Record
from clickbraid.tables.distinct import per_distinct

# Longer than an ISBN, an ASIN or a video's id; shorter than a secret that is worth having.
TOKEN_LENGTH = 14
SHORT_TOKEN_LENGTH = 6
# How many visitors must ask for a name, or for the ids in one place, before they count as content.
PUBLIC_NAME_VISITORS = 10
PUBLIC_ID_VISITORS = 5
MAX_PUBLIC = 2000

_OCTET = r"(?:25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])"
_HEXTET = "[0-9A-Fa-f]{1,4}"
EMAIL = r"[^/?&=@:,;( ]+(?:@|%(?:25)+40)[^/?&=@:,;() ]+\.[A-Za-z]{2,}"
# After a dash, one digit starts a version: tool-1.2.3.4.zip.
IPV4 = rf"(?:(^|[^0-9A-Za-z._-]){_OCTET}|([._a-z-])[1-9][0-9][0-9]?)(?:\.{_OCTET}){{3}}(?-u:\b)"
IPV6 = rf"(?:{_HEXTET}:){{7}}{_HEXTET}|(?:{_HEXTET}:)*[0-9][0-9A-Fa-f]{{3}}(?::{_HEXTET})*::(?:{_HEXTET}:?)*"
UUID_OR_JWT = r"[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}|eyJ[A-Za-z0-9_-]{10}"
_CAMEL_CASE = "[a-z]*[0-9]{0,2}(?:[A-Z]{1,6}[a-z]{2,}[0-9]{0,4}|To|Of|By|In|On|Is|As|At|Or|Up|My|Id)+[A-Z]{0,5}[0-9]?"
READABLE = rf"(?-u:\b)(?:[0-9]{{1,15}}|[0-9]{{0,4}}(?:[A-Z]?[a-z]+|[A-Z]+)[0-9]{{0,4}}|[a-z]{{4,}}[0-9]{{1,4}}[a-z]{{4,}}|{_CAMEL_CASE})(?-u:\b)"
HANDLE = r"^(@|~|User(?:_talk)?:)[A-Za-z_].*"


class Masks(Record, frozen=True):
    """The exceptions to masking that a site's traffic, or its owner, has shown to be safe."""

    public_names: tuple[str, ...] = ()
    id_places: tuple[str, ...] = ()
    public_paths: tuple[str, ...] = ()

    def apply(self, paths: pl.Series) -> pl.Series:
        """Put `{email}`, `{ip}`, `{token}`, `{user}` or `{search}` in place of what is private in normalised paths."""
        paths = mask_addresses(paths)
        segment, mask = pl.col("segment"), pl.col("mask")
        public = (
            pl.when(mask == "{id}")
            .then(pl.col("before").is_in(self.id_places))
            .otherwise(segment.is_in(self.public_names))
        )
        segments = _judge_segments(paths).with_columns(mask=pl.when(~public).then(mask.replace("{id}", "{token}")))
        masked = (
            segments.filter(pl.col("row").is_in(pl.col("row").filter(mask.is_not_null()).implode()))
            .group_by("row")
            .agg(path=pl.coalesce(mask, segment))
            .with_columns(pl.col("path").list.join("/"))
        )
        for pattern in self.public_paths:
            masked = masked.filter(~matches(pl.lit(paths.gather(masked["row"])), pattern))
        return paths.clone().scatter(masked["row"], masked["path"]) if len(masked) else paths


def learn_masks(visits: pl.DataFrame, users: pl.Series, public_paths: tuple[str, ...]) -> Masks:
    """Find the names and long ids that many visitors ask for.

    `visits` has a normalised `path` and a `visitor_key`. The names in `users` have logged in, and are never public.
    """
    paths = visits.group_by("path").agg(pl.col("visitor_key").unique())
    suspects = _judge_segments(mask_addresses(paths["path"])).drop_nulls("mask")
    counted = (
        suspects.with_columns(paths["visitor_key"].gather(suspects["row"]))
        .explode("visitor_key")
        .group_by("before", "segment", "mask")
        .agg(visitors=pl.col("visitor_key").n_unique())
        .sort("visitors", "segment", "before", descending=True)
    )
    segment, mask, visitors = pl.col("segment"), pl.col("mask"), pl.col("visitors")
    is_user = segment.str.strip_chars_start("@~").str.to_lowercase().is_in(users.str.to_lowercase().implode())
    is_name = mask.str.ends_with("{user}") | ((mask == "{token}") & segment.str.contains(r"^[a-z]+(-[a-z]+){2,}$"))
    names = counted.filter(visitors >= PUBLIC_NAME_VISITORS, is_name, ~is_user, ~is_token(segment))
    places = (
        counted.filter(mask == "{id}", pl.col("before").str.contains("^[A-Za-z_-]{0,13}$"))
        .group_by("before", maintain_order=True)
        .agg(public=are_public_ids(visitors))
        .filter("public")
    )
    return Masks(tuple(names["segment"].head(MAX_PUBLIC)), tuple(places["before"].head(MAX_PUBLIC)), public_paths)


def are_public_ids(visitors: pl.Expr) -> pl.Expr:
    """Whether long ids with these counts of visitors are a catalogue's: several are popular, as secrets are not."""
    popular = visitors.filter(visitors >= PUBLIC_ID_VISITORS)
    return (popular.len() >= 3) & (popular.sum() >= visitors.sum() / 3)


def mask_addresses(texts: pl.Series) -> pl.Series:
    """Put `{email}` and `{ip}` in place of addresses."""
    rows = texts.str.contains(r"@|%25|:|\.[0-9]+\.[0-9]+\.[0-9]").arg_true()
    if rows.is_empty():
        return texts
    masked = texts.gather(rows).str.replace_all(EMAIL, "{email}").str.replace_all(IPV4, "${1}${2}{ip}")
    return texts.clone().scatter(rows, masked.str.replace_all(IPV6, "{ip}"))


def is_token(text: pl.Expr) -> pl.Expr:
    """Whether text looks drawn at random, as words, slugs and short ids do not."""
    noise = _noise(text)
    run = text.str.extract("[A-Za-z0-9]{16,}", 0)
    # Letters drawn at random have about as many of these as they have vowels.
    unspeakable = 3 * run.str.count_matches("[jkqvwxzJKQVWXZ]") > 2 * run.str.count_matches("[aeiouAEIOU]")
    mostly_noise = (noise >= TOKEN_LENGTH) & ((2 * noise >= text.str.len_bytes()) | (_noise(run) > 0))
    return (mostly_noise | unspeakable | text.str.contains(UUID_OR_JWT)).fill_null(False)


def _noise(text: pl.Expr) -> pl.Expr:
    """How many letters and digits lie outside words and short numbers."""
    unreadable = text.str.replace_all("_", "-", literal=True).str.replace_all(READABLE, "")
    return unreadable.str.replace_all("[^A-Za-z0-9]+", "").str.len_bytes()


def _judge_segments(paths: pl.Series) -> pl.DataFrame:
    """A row a `segment` of each path that may hold something private, with the one `before` it and its `mask`.

    The mask `{id}` marks what may be a token or a long content id: only its place can tell.
    """
    row, segment = pl.col("row"), pl.col("segment")
    segments = paths.str.split("/").to_frame("segment").with_row_index("row").explode("segment")
    segments = segments.hstack(per_distinct(segments["segment"], _describe))
    telling = pl.col("token") | pl.col("announces").is_not_null() | pl.col("handle").is_not_null()
    segments = segments.filter(row.is_in(row.filter(telling).implode()))

    def previous(column: str) -> pl.Expr:
        return pl.when(row == row.shift()).then(pl.col(column).shift())

    def anywhere_after(kind: str) -> pl.Expr:
        return pl.when(previous("announces") == kind).then(row).forward_fill() == row

    announced = previous("announces")
    mask = (
        pl.when(segment.is_in(["", "{email}", "{ip}"]) | segment.str.contains(vocabulary.ROUTE))
        .then(None)
        .when(anywhere_after("secret"))
        .then(pl.lit("{token}"))
        .when(anywhere_after("search"))
        .then(pl.lit("{search}"))
        .when(announced == "user")
        .then(pl.lit("{user}"))
        .when(pl.col("handle").is_not_null())
        .then(pl.col("handle") + "{user}")
        .when((announced == "key") & (pl.col("token") | (_noise(segment) >= SHORT_TOKEN_LENGTH)))
        .then(pl.lit("{token}"))
        .when(pl.col("token") & ~previous("segment").str.contains(vocabulary.BEFORE_CONTENT).fill_null(False))
        .then(pl.lit("{id}"))
    )
    return segments.select(row, segment, before=previous("segment").fill_null(""), mask=mask)


def _describe(segments: pl.Series) -> pl.DataFrame:
    segment = pl.col("segment")
    announcers = {
        "secret": vocabulary.BEFORE_SECRET,
        "search": vocabulary.BEFORE_SEARCH,
        "user": vocabulary.BEFORE_USER,
        "key": vocabulary.BEFORE_KEY,
    }
    # Only text with a long run, or with a digit or a capital inside a word, is worth the full test.
    rows = segments.str.contains("[A-Za-z0-9]{16}|[a-z][A-Z0-9]|[0-9][A-Za-z]|[A-Z][0-9]|[A-Z]{2}[a-z]|[0-9]{12}")
    rows = (rows & (segments.str.len_bytes() >= TOKEN_LENGTH)).arg_true()
    tokens = rows.filter(pl.select(is_token(pl.lit(segments.gather(rows)))).to_series())
    return segments.to_frame("segment").select(
        token=pl.int_range(pl.len(), dtype=tokens.dtype).is_in(tokens.implode()),
        handle=segment.str.extract(HANDLE),
        announces=pl.coalesce(
            pl.when(segment.str.contains(pattern)).then(pl.lit(kind)) for kind, pattern in announcers.items()
        ),
    )


def is_personal(path: pl.Expr) -> pl.Expr:
    """Whether a path is a search, an account or a step that takes a secret, so that its query is never content."""
    personal = f"(?:{vocabulary.BEFORE_SECRET})|(?:{vocabulary.BEFORE_SEARCH})|(?:{vocabulary.BEFORE_USER})"
    return path.str.split("/").list.eval(pl.element().str.contains(personal)).list.any()
