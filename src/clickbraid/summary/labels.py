"""Pages and groups in a few words: /docs/getting-started.html is "Getting started"."""

import re
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import parse_qsl, unquote

import polars as pl

from clickbraid.pages import url_tokens

LONGEST_LABEL = 32
HOME, POST, ARCHIVE, PAGE = "Home", "Post", "Archive", "Page"
PLACEHOLDER = re.compile(r"\{[^{}]*\}|\*+")
DATED = re.compile(r"\{(year|date)\}")
DATE_PART = re.compile(r"\{(year|month|day|date)\}")
NOISE = re.compile(
    r"\.(s?html?|php|aspx?|jsp|cfm|cgi|do)$"  # how a page is made says nothing of what it shows
    r"|^(com|mod)_|^\d+[-:](?=[^\W\d])|-(?=[a-f]*\d)[\da-f]{8,}$",  # nor do the prefixes and ids around a slug
    re.IGNORECASE,
)
CAMEL_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")
WORD = re.compile(r"[^\W\d_]{2,}")
CODE = re.compile(r"(?:[A-Za-z]*\d+[A-Za-z]+){2}[A-Za-z\d]*|[A-Z]{1,3}\d+")
FILLERS = frozenset({"", "index", "default"})
# Words that mean little without the one before them, as in "Grammar list".
DEPENDENT = frozenset(
    {"all", "category", "confirm", "detail", "details", "done", "edit", "item", "list", "new", "overview", "page"}
    | {"result", "results", "show", "success", "view"}
)


def label_all(texts: Sequence[str], known: Mapping[str, str]) -> dict[str, str]:
    """Add a label of its own for each page or group. Single pages, and then earlier texts, get the shorter labels."""
    labels, used = dict(known), set(known.values())
    texts = [text for text in texts if text not in known]
    tokens = dict(zip(texts, url_tokens(pl.Series(texts, dtype=pl.String)).to_list(), strict=True))
    for text in sorted(tokens, key=is_template):
        labels[text] = next((label for label in _wordings(text, tokens[text]) if label not in used), text)
        used.add(labels[text])
    return labels


def is_template(text: str) -> bool:
    """Whether a group stands for many pages."""
    return PLACEHOLDER.search(text) is not None


def has_words(token: str) -> bool:
    """Whether a part of a URL says something, as numbers, codes and placeholders don't."""
    return _is_worded(_readable(token))


def _wordings(text: str, tokens: list[str]) -> Iterator[str]:
    """Ever longer ways to say the same."""
    parts = [part for part in map(_readable, _parts(tokens)) if part.lower() not in FILLERS]
    worded = [at for at, part in enumerate(parts) if _is_worded(part)]
    codes = parts[worded[-1] + 1 :] if worded else parts
    words = [_shorten(parts[at]) for at in worded] or [_noun(text, tokens, codes)]
    fewest = 2 if len(words) > 1 and words[-1].lower() in DEPENDENT else 1
    yield _phrase(*words[-fewest:], *codes[-1:])
    if is_template(text):
        yield _phrase(*words[-fewest:], _noun(text, tokens, codes).lower())
    for count in range(fewest, len(words) + 1):
        yield _phrase(*words[-count:], _shorten("/".join(codes)))


def _parts(tokens: list[str]) -> Iterator[str]:
    """A path's segments, then a query's values, with ids last because they say the most about one page."""
    for token in tokens:
        if token.startswith("?"):
            values = [value or name for name, value in parse_qsl(token[1:], keep_blank_values=True)]
            yield from sorted(values, key=lambda value: value[:1].isdigit())
        else:
            yield unquote(token).strip("/")


def _readable(part: str) -> str:
    words = re.sub(r"[-_+\s]+", " ", NOISE.sub("", PLACEHOLDER.sub("", part))).strip(" .")
    return words if " " in words else CAMEL_HUMP.sub(" ", words)


def _is_worded(part: str) -> bool:
    return bool(WORD.search(part)) and not CODE.fullmatch(part)


def _noun(text: str, tokens: list[str], codes: list[str]) -> str:
    """What to call a page or group for want of words of its own."""
    if DATED.search(text):
        return ARCHIVE if DATE_PART.fullmatch(tokens[-1]) else POST
    return PAGE if codes or is_template(text) else HOME


def _shorten(words: str) -> str:
    return words if len(words) <= LONGEST_LABEL else words[:LONGEST_LABEL].rsplit(" ", 1)[0] + "…"


def _phrase(*parts: str) -> str:
    phrase = " ".join(parts).strip()
    return phrase[:1].upper() + phrase[1:]
