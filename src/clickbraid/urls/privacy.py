"""Masking what is private in a path, for the two tables. `urls.public` decides what may also be shared.

Shape and word lists mask a segment at first sight. The traffic then overrules them both ways, for a whole place at a
time. A place is the two folders above a segment.
"""

import polars as pl
from msgspec import field
from msgspec.structs import replace

from clickbraid.records import Record
from clickbraid.tables.distinct import per_distinct, stable_hash
from clickbraid.urls import vocabulary
from clickbraid.urls.parsing import ORIGIN_OR_HOST, decode
from clickbraid.urls.patterns import matches
from clickbraid.urls.tokens import LETTERS_TO_JUDGE, ODD_LENGTH, are_odd, are_tokens, have_random_letters

_OCTET = r"(?:25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])"
_HEXTET = "[0-9A-Fa-f]{1,4}"
EMAIL = r"[^/?&=@:,;( ]+(?:@|%(?:25)+40)[^/?&=@:,;() ]+\.[A-Za-z]{2,}"
# After a dash, one digit starts a version: tool-1.2.3.4.zip.
IPV4 = rf"(?:(^|[^0-9A-Za-z._-]){_OCTET}|([._a-z-])[1-9][0-9][0-9]?)(?:\.{_OCTET}){{3}}(?-u:\b)"
IPV6 = rf"(?:{_HEXTET}:){{7}}{_HEXTET}|(?:{_HEXTET}:)*[0-9][0-9A-Fa-f]{{3}}(?::{_HEXTET})*::(?:{_HEXTET}:?)*"
# Providers name a customer's line after its address: 81-2-69-144.dsl.example.net.
SPELT_IPV4 = r"^(?:[\w.-]*[A-Za-z_.-])?[0-9]{1,3}(?:[-_.][0-9]{1,3}){3}(?:[A-Za-z_-][\w-]*)?(?:\.[\w-]+)+\.[a-z]{2,}$"
PHONE = r"(?i)((?:^|[/ =])(?:tel|sms|callto|fax):)(?://)?(?:%2B|[ +(])*[0-9](?:%20|[0-9 ().+-])*"
MASK = r"\{(?:token|user|search|email|ip|phone|id)\}"

MANY_VISITORS = 5  # What so many ask for is a page of its own: under its name if that is plain, else under a stand-in.
FAMILY = 3  # It takes this many values to judge a place.
# A catalogue with a long tail has this many values that several visitors reach by links, and they are this share of it.
LONG_TAIL_VALUES, LONG_TAIL_SHARE = 10, 0.1
BROWSED_VALUES = 1.2  # Visitors see this many values each where they browse, but one secret each.
MAX_LEARNED = 5000
STAND_IN_BITS = 40  # Of a value's hash: too few to give a token away, and enough to tell pages apart.

PLACE = "^[A-Za-z_-]{0,13}$"
HANDLE = r"^(@|~|User(?:_talk)?:)[A-Za-z_].*"
TOO_SHORT_AN_ID = r"^(?:.{0,2}|[0-9]{3})$"  # User 3 has nothing to do with /page/3.
WORDS = r"^[a-z]{2,}(?:[-_][a-z0-9]+)+(?:\.\w+)?$|[^[:ascii:]]"  # No secret is written so.
SPEAKABLE = r"^[A-Z]?(?:[a-z&&[^aeiouy]]{0,4}[aeiouy]+){3,}[a-z]{0,4}(?:\.\w+)?$"


def mask_addresses(texts: pl.Series) -> pl.Series:
    """Put `{email}`, `{ip}` and `{phone}` in place of addresses."""
    rows = texts.str.contains(r"@|%25|:|\.[0-9]+\.[0-9]+\.[0-9]|^[^/]*[0-9][-_][0-9]").arg_true()
    if rows.is_empty():
        return texts
    masked = texts.gather(rows).str.replace(SPELT_IPV4, "{ip}").str.replace_all(PHONE, "${1}{phone}")
    masked = masked.str.replace_all(EMAIL, "{email}").str.replace_all(IPV4, "${1}${2}{ip}")
    return texts.clone().scatter(rows, masked.str.replace_all(IPV6, "{ip}"))


class Masks(Record, frozen=True):
    """What a site's traffic, or its owner, says about masking."""

    folders: tuple[str, ...] = ()  # Those that name a place. Any other is `*` there.
    public_words: tuple[str, ...] = ()  # Each after its place.
    word_catalogues: tuple[str, ...] = ()  # Places where the word lists are wrong.
    id_catalogues: tuple[str, ...] = ()  # A place, then a length of its ids.
    random_places: tuple[str, ...] = ()  # Those of secrets.
    random_families: tuple[str, ...] = ()  # A place, then a length of its secrets.
    user_folders: tuple[str, ...] = ()
    stand_ins: dict[int, int] = field(default_factory=dict)  # The number for each popular masked value, by its hash.
    public_paths: tuple[str, ...] = ()

    def apply(self, paths: pl.Series) -> pl.Series:
        """Put masks such as `{token}` in place of what is private in normalised paths."""
        paths = mask_addresses(paths)
        row, mask = pl.col("row"), pl.col("mask")
        if (segments := _segments(paths, self, suspects_only=True)).is_empty():
            return paths
        segments = segments.with_columns(mask=self._mask())
        segments = segments.filter(row.is_in(row.filter(mask.is_not_null()).implode()))
        if self.stand_ins:
            number = _fingerprints(segments["segment"]).replace_strict(self.stand_ins, default=None)
            segments = segments.with_columns(mask + ("-" + number.cast(pl.String)).fill_null(""))
        masked = segments.group_by("row").agg(path=pl.coalesce(mask, "segment"))
        masked = masked.with_columns(pl.col("path").list.join("/"))
        for pattern in self.public_paths:
            masked = masked.filter(~matches(pl.lit(paths.gather(masked["row"])), pattern, any_case=True))
        return paths.clone().scatter(masked["row"], masked["path"]) if len(masked) else paths

    def _mask(self) -> pl.Expr:
        """The mask for each of `_segments`, or null."""
        segment, place, family, odd = pl.col("segment"), pl.col("place"), pl.col("family"), pl.col("odd")
        in_secret_family = family.is_in(self.random_families) & ~segment.str.contains(WORDS)
        is_secret = pl.col("token") | (odd & place.is_in(self.random_places)) | in_secret_family
        return (
            pl.when(pl.col("harmless") | (place + segment).is_in(self.public_words) | family.is_in(self.id_catalogues))
            .then(None)
            .when(pl.col("announced").is_not_null(), odd | ~place.is_in(self.word_catalogues))
            .then("announced")
            .when(is_secret)
            .then(pl.lit("{token}"))
        )


def learn_masks(visits: pl.DataFrame, public_paths: tuple[str, ...]) -> Masks:
    """Judge each place by who asks for its values, and how they get there.

    `visits` is in click order. It has a normalised `path`, `visitor_key` and `user`, and says whether each request
    was `linked` from the site or `searched` for. A name that has logged in is never public.
    """
    visitor, visitors, segment = pl.col("visitor_key"), pl.col("visitors"), pl.col("segment")
    firsts = visits.with_row_index("order").unique(["path", "visitor_key"], keep="first")
    paths = firsts["path"].unique()
    masks = Masks(user_folders=_user_folders(paths), public_paths=public_paths)
    segments = _segments(mask_addresses(paths), masks)
    segments = segments.with_columns(path=paths.gather(segments["row"]))
    masks = replace(masks, folders=_folders(segments, firsts))
    segments = _with_places(segments, masks.folders).filter(~pl.col("harmless"))
    families = _find_random_families(segments)
    suspects = segments.filter(
        pl.any_horizontal("odd", pl.col("announced").is_not_null(), pl.col("family").is_in(families))
    )
    asked = suspects.join(firsts, on="path").sort("order", "place", "segment", "announced")
    asked = asked.unique(["place", "segment", "visitor_key"], keep="first", maintain_order=True)
    values = asked.group_by("place", "segment", "family", "odd", "token").agg(
        pl.first("announced"), pl.sum("linked"), pl.col("searched").any(), visitors=pl.len(), who=visitor
    )
    values = values.sort("visitors", "place", "segment", descending=True)
    is_random = pl.col("odd") | (pl.col("family").is_in(families) & ~segment.str.contains(WORDS))
    masks = _judge_ids(values.filter(is_random), families, masks)
    is_linked_code = ~pl.col("token") & pl.col("announced").is_null() & (pl.col("linked") >= MANY_VISITORS)
    words = values.filter(~is_random | (~pl.col("odd") & segment.str.contains(SPEAKABLE)) | is_linked_code)
    masks = _judge_words(words, visits["user"].drop_nulls().unique(), masks)
    masked = suspects.filter(masks._mask().is_not_null())
    popular = values.filter(visitors >= MANY_VISITORS).join(
        masked, on=["place", "segment"], how="semi", maintain_order="left"
    )
    hashes = _fingerprints(popular["segment"]).unique(maintain_order=True).head(MAX_LEARNED)
    return replace(masks, stand_ins={value: number for number, value in enumerate(hashes, 1)})


def is_catalogue(linked: pl.Expr, found: pl.Expr) -> pl.Expr:
    """Whether values are a catalogue's, from how many visitors were `linked` to each and whether any `found` it.

    A secret is handed to its few readers, and even a popular one is not reached by the site's own links.
    """
    count, share = (linked > 1).sum(), (linked > 1).mean()
    is_shared = ((count >= FAMILY) & (share >= 0.5)) | ((count >= LONG_TAIL_VALUES) & (share >= LONG_TAIL_SHARE))
    return (is_shared & (found.mean() >= 0.5)).fill_null(False)


def _judge_ids(values: pl.DataFrame, families: list[str], masks: Masks) -> Masks:
    """Sort the places of random-looking values into catalogues and those of secrets."""
    linked, visitors, length = pl.col("linked"), pl.col("visitors"), pl.col("segment").str.len_bytes()
    found, shared_length = (linked > 0) | pl.col("searched"), length.filter(linked > 1)
    # Where nearly all of a catalogue's ids have one length, values of another are something else.
    usual = shared_length.quantile(0.1)
    fits = pl.when(usual == shared_length.quantile(0.9)).then(length == usual).otherwise(length <= shared_length.max())
    catalogue = is_catalogue(linked, found)
    values = values.with_columns(listed=(catalogue & fits).over("place") | catalogue.over("family"))
    several_each = visitors.sum() >= BROWSED_VALUES * pl.col("who").explode().n_unique()
    browsed = (found.mean() >= 0.5) & several_each  # That is enough only for short ids.
    is_secret = (pl.len() >= FAMILY) & ((visitors <= 2).mean() > 0.5) & ~(browsed & (pl.mean("token") < 0.5))
    others = values.filter(~pl.col("listed").fill_null(False))
    places = others.group_by("place", maintain_order=True).agg(secret=is_secret).filter("secret")["place"]
    secrets = others.filter(pl.col("place").is_in(places.implode()), pl.col("family").is_in(families))
    return replace(
        masks,
        id_catalogues=_listed(values.filter("listed")["family"]),
        random_places=_listed(secrets["place"]),
        random_families=_listed(secrets["family"]),
    )


def _judge_words(values: pl.DataFrame, users: pl.Series, masks: Masks) -> Masks:
    """Find the plain words that many ask for, and the places that mostly hold such words."""
    segment, place = pl.col("segment"), pl.col("place")
    is_user = segment.str.strip_chars_start("@~").str.to_lowercase().is_in(users.str.to_lowercase().implode())
    is_code = (pl.col("announced") == "{token}") & segment.str.contains("[0-9]{4}")
    values = values.with_columns(public=(pl.col("visitors") >= MANY_VISITORS) & ~is_user & ~is_code.fill_null(False))
    mostly_public = (pl.sum("public") >= FAMILY) & (pl.mean("public") > 0.5) & ~is_user.any()
    # One popular word too many must not unmask the codes of a page for resetting passwords.
    catalogues = values.filter(mostly_public.over(place), (pl.col("announced") != "{token}").all().over(place))
    words = values.filter("public").select(place + segment).to_series()
    return replace(masks, public_words=_listed(words), word_catalogues=_listed(catalogues["place"]))


def _find_random_families(segments: pl.DataFrame) -> list[str]:
    """The places and lengths whose values look random, taken together."""
    segment = pl.col("segment")
    values = segments.filter(segment.str.len_bytes() >= ODD_LENGTH).unique(["family", "segment"])
    judged = segment.filter(segment.str.contains(r"^[\w.-]+$")).sort().head(LETTERS_TO_JUDGE).str.replace(r"\.\w+$", "")
    families = values.filter(pl.len().over("family") >= FAMILY).group_by("family").agg(pl.mean("odd"), text=judged)
    is_random = (families["odd"] >= 0.5) | have_random_letters(families["text"].list.join(""))
    return families.filter(is_random)["family"].to_list()


def _folders(segments: pl.DataFrame, visits: pl.DataFrame) -> tuple[str, ...]:
    """The plain names that many visitors pass through, on their way to several others."""
    below = pl.when(pl.col("row") == pl.col("row").shift(-1)).then(pl.col("segment").shift(-1))
    folders = segments.select("path", "odd", name=pl.col("segment").str.to_lowercase(), below=below).drop_nulls()
    folders = folders.filter(~pl.col("odd"), ~pl.col("name").str.contains("^[0-9]*$"))
    folders = folders.filter(pl.col("below").n_unique().over("name") > 1)
    counted = folders.join(visits, on="path").group_by("name").agg(visitors=pl.col("visitor_key").n_unique())
    popular = counted.filter(pl.col("visitors") >= MANY_VISITORS)
    return _listed(popular.sort("visitors", "name", descending=True)["name"])


def _user_folders(paths: pl.Series) -> tuple[str, ...]:
    """Where people who have logged in ask for their own name, which screening has masked: /home/{user}/."""
    folders = paths.str.extract(r"([^/]+)/\{user\}(?:/|$)").drop_nulls().sort()
    return _listed(folders.filter(folders.str.contains(PLACE)))


def _listed(names: pl.Series) -> tuple[str, ...]:
    return tuple(names.unique(maintain_order=True).head(MAX_LEARNED))


def _fingerprints(segments: pl.Series) -> pl.Series:
    return pl.Series(stable_hash(segments) >> (64 - STAND_IN_BITS), dtype=pl.Int64)


def _previous(column: pl.Expr, steps: int = 1) -> pl.Expr:
    return pl.when(pl.col("row") == pl.col("row").shift(steps)).then(column.shift(steps))


def _segments(paths: pl.Series, masks: Masks, *, suspects_only: bool = False) -> pl.DataFrame:
    """A row for each `segment` of each path, with its shape, its place, and any mask that a word list `announced`."""
    row, segment, announces = pl.col("row"), pl.col("segment"), pl.col("announces")
    segments = paths.str.split("/").to_frame("segment").with_row_index("row").explode("segment")
    segments = segments.hstack(per_distinct(segments["segment"], lambda names: _describe(names, masks.user_folders)))
    if suspects_only:
        lengths = [int(family.rpartition("/")[2]) for family in masks.random_families]
        telling = pl.any_horizontal(
            "odd", pl.col("announces", "handle").is_not_null(), segment.str.len_bytes().is_in(lengths)
        )
        if (segments := segments.filter(row.is_in(row.filter(telling).implode()))).is_empty():
            return segments

    def anywhere_after(announcement: str) -> pl.Expr:
        return (pl.when(_previous(announces) == announcement).then(row).forward_fill() == row).fill_null(False)

    announced = (
        pl.when(_previous(announces) == "user", ~anywhere_after("secret"))
        .then(pl.lit("{user}"))
        .when(segment.str.contains("^[0-9]{1,2}$"))  # A page of results.
        .then(None)
        .when(anywhere_after("secret") | ((_previous(announces) == "key") & pl.col("odd")))
        .then(pl.lit("{token}"))
        .when(anywhere_after("search"))
        .then(pl.lit("{search}"))
        .otherwise(pl.col("handle") + "{user}")
    )
    return _with_places(segments.with_columns(announced=announced), masks.folders)


def _with_places(segments: pl.DataFrame, folders: tuple[str, ...]) -> pl.DataFrame:
    """Add each segment's `place`, and its `family`: the values of its length there."""
    name = pl.col("segment").str.to_lowercase()
    folder = pl.when(name.is_in(["", *folders])).then(name).otherwise(pl.lit("*"))
    placed = segments.with_columns(
        place=pl.concat_str((_previous(folder, steps) + "/").fill_null("") for steps in (2, 1))
    )
    return placed.with_columns(family=pl.col("place") + pl.col("segment").str.len_bytes().cast(pl.String))


def _describe(segments: pl.Series, user_folders: tuple[str, ...]) -> pl.DataFrame:
    segment, tokens = pl.col("segment"), are_tokens(segments)
    announcers = {
        "secret": vocabulary.BEFORE_SECRET,
        "search": vocabulary.BEFORE_SEARCH,
        "user": "|".join([vocabulary.BEFORE_USER, *(f"^{folder}$" for folder in user_folders)]),
        "key": vocabulary.BEFORE_KEY,
    }
    return segments.to_frame("segment").select(
        token=tokens,
        odd=tokens | are_odd(segments),
        harmless=segment.str.contains(f"^(?:{MASK}(?:-[0-9]+)?)?$|{vocabulary.FUNCTION}"),
        handle=segment.str.extract(HANDLE),
        announces=pl.coalesce(
            pl.when(segment.str.contains(pattern)).then(pl.lit(name)) for name, pattern in announcers.items()
        ),
    )


def is_personal(path: pl.Expr) -> pl.Expr:
    """Whether a path is a search, an account or a step that takes a secret, so that its query is never content."""
    return path.str.split("/").list.eval(pl.element().str.contains(vocabulary.PERSONAL)).list.any()


def mask_own_ids(urls: pl.Series, ids: list[pl.Series], mask: str) -> pl.Series:
    """Put `mask` where a path or a query has one of its row's ids as a whole word. A host is left alone.

    No rule of shape could tell /orders/48218 from content.
    """
    url, own = pl.col("url"), pl.col("own")
    # Polars takes no pattern that differs by row, so a NUL stands in for the id meanwhile.
    origin = url.str.extract(ORIGIN_OR_HOST, 0).fill_null("").str.strip_suffix("/")
    marked = url.str.strip_prefix(origin).str.split(own).list.join("\0")
    masked = origin + marked.str.replace_all(r"([[:punct:]])\x00\B", "${1}" + mask).str.split("\0").list.join(own)
    urls = urls.cast(pl.String)
    known = pl.select(pl.any_horizontal(False, *(column.is_not_null() for column in ids))).to_series().arg_true()
    plain = per_distinct(urls[known], decode)
    for column in ids:
        rows = pl.DataFrame({"url": plain, "own": column[known].cast(pl.String)}).with_row_index()
        found = rows.filter(url.str.contains(own, literal=True))
        if len(found):
            found = found.remove(own.str.contains(TOO_SHORT_AN_ID)).with_columns(masked=masked)
            found = found.filter(pl.col("masked") != url)
            urls = urls.clone().scatter(known[found["index"]], found["masked"])
            plain = plain.scatter(found["index"], found["masked"])
    return urls
