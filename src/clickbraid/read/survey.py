"""A first look at each file: what it holds, whether it's a copy of another, and where it belongs in the order."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

import polars as pl

from clickbraid.errors import InputError
from clickbraid.read.archives import PACKED_BYTES, DamagedArchive, decompressor_for, unpack
from clickbraid.read.blocks import BLOCK_BYTES, FIELDS_DIRECTIVE, MAX_LINE
from clickbraid.read.chunks import scan_parquet
from clickbraid.read.fields import padded
from clickbraid.read.files import File
from clickbraid.read.layouts import SAMPLE_ROWS, Layout, text_layout, typed_layout
from clickbraid.read.logs import time_range
from clickbraid.read.options import ReadOptions

HEAD_BYTES = 1 << 16
PARQUET, PARQUET_RATIO = b"PAR1", 5
OTHER_FILES = {
    b"PK\x03\x04": "is a ZIP archive or a workbook. Unpack it, or save the sheet as CSV.",
    b"\xff\xfe": "is in UTF-16. Save it as UTF-8.",
    b"\xfe\xff": "is in UTF-16. Save it as UTF-8.",
}


class Surveyed(NamedTuple):
    """`size` is an estimate of the unpacked content. A file that is `divisible` can be read from any line on."""

    file: File
    kind: Literal["log", "events", "empty", "unusable"]
    problem: str = ""
    layout: Layout | str | None = None
    size: int = 0
    digest: bytes = b""
    times: tuple[int, int] = (0, 0)
    divisible: bool = False


class Head(NamedTuple):
    text: bytes
    size: int
    plain: bool
    whole: bool
    damage: str = ""

    @property
    def lines(self) -> bytes:
        return self.text if self.whole or b"\n" not in self.text else self.text[: self.text.rindex(b"\n")]


def survey(file: File, options: ReadOptions) -> Surveyed:
    try:
        head = _head(file, HEAD_BYTES)
        found = _identify(file, head, options)
        if found is None and not head.whole:
            found = _identify(file, _head(file, BLOCK_BYTES), options)
    except InputError as error:
        return Surveyed(file, "unusable", str(error))
    if found:
        return found._replace(digest=hashlib.sha256(head.text[:HEAD_BYTES]).digest())
    if head.damage:
        return Surveyed(file, "unusable", f"{file.name} is {head.damage}, and none of it can be read.")
    if head.whole and not head.text.decode("utf-8-sig", "replace").strip():
        return Surveyed(file, "empty", f"{file.name} is empty.")
    if options.log_format:
        return Surveyed(
            file, "unusable", f"No line of {file.name} matches the log_format. Check it against the server's config."
        )
    unknown = (
        "is neither an access log in a known format nor an event table. "
        "For a log, give the server's LogFormat or log_format string with --log-format."
    )
    advice = next((advice for magic, advice in OTHER_FILES.items() if head.text.startswith(magic)), unknown)
    return Surveyed(file, "unusable", f"{file.name} {advice}")


def _head(file: File, size: int) -> Head:
    """The first bytes of content, past any NULs."""
    text, unpacked = b"", 0
    with file.open(block_size=size) as stream:
        plain = decompressor_for(stream.read(PACKED_BYTES)) is None
        stream.seek(0)
        try:
            for content in unpack(stream, size if plain else MAX_LINE):
                text, unpacked = (text + content).lstrip(b"\0"), unpacked + len(content)
                if len(text) >= size:
                    return Head(text[:size], max(file.size * unpacked // stream.tell(), unpacked), plain, whole=False)
        except DamagedArchive as damage:
            return Head(text, unpacked, plain, whole=True, damage=str(damage))
    return Head(text, unpacked, plain, whole=True)


def _identify(file: File, head: Head, options: ReadOptions) -> Surveyed | None:
    if head.text.startswith(PARQUET) and head.plain:
        try:
            typed = typed_layout(file.name, scan_parquet(file).head(SAMPLE_ROWS).collect(), options)
        except pl.exceptions.PolarsError as error:
            raise InputError(f"{file.name} is a damaged Parquet file. Export it again.") from error
        return Surveyed(file, "log" if typed.holds_requests else "events", layout=typed, size=file.size * PARQUET_RATIO)
    if head.text[257:262] == b"ustar":
        raise InputError(f"{file.name} is a tar archive. Unpack it, and name the folder.")
    w3c = FIELDS_DIRECTIVE.search(head.lines) if re.search(rb"(?:^|[\n\xbf])#Fields:", head.lines[:4096]) else None
    directive = w3c[0].decode(errors="replace") if w3c else None
    times = time_range(padded(head.lines), directive, options)
    if times or directive:
        divisible = head.plain and not directive and b'"log":' not in head.text
        return Surveyed(file, "log", layout=directive, size=head.size, times=times or (0, 0), divisible=divisible)
    if not options.log_format and (layout := text_layout(file.name, head.lines, options)):
        return Surveyed(file, "log" if layout.holds_requests else "events", layout=layout, size=head.size)
    return None


def less_copies(files: list[Surveyed]) -> tuple[list[Surveyed], list[str]]:
    """Leave out each file whose content another has, or begins with. Gives the rest, and a note on each left out."""
    alike: dict[bytes, list[Surveyed]] = defaultdict(list)
    notes = []
    for new in files:
        kept = alike[new.digest]
        for place, old in enumerate(kept):
            if longer := _longer(old, new):
                kept[place], shorter = longer, new if longer is old else old
                notes.append(f"{shorter.file.name} was left out: it is a copy of {longer.file.name}.")
                break
        else:
            kept.append(new)
    return [file for kept in alike.values() for file in kept], notes


def _longer(first: Surveyed, second: Surveyed) -> Surveyed | None:
    """The file that holds all of the other, if either does."""
    contents, pending = [_content(first.file), _content(second.file)], [b"", b""]
    while True:
        pending = [text or next(content, b"") for text, content in zip(pending, contents, strict=True)]
        common = min(map(len, pending))
        if common == 0:
            return second if pending[1] else first
        if pending[0][:common] != pending[1][:common]:
            return None
        pending = [text[common:] for text in pending]


def _content(file: File) -> Iterator[bytes]:
    with file.open() as stream, suppress(DamagedArchive):
        yield from filter(None, unpack(stream, MAX_LINE))


def chronological(found: Surveyed) -> tuple[tuple[int, int], list[str | int]]:
    """A key that puts logs in the order they were written, and other files in the order of their names' numbers."""
    words = re.split(r"([0-9]{1,18})", found.file.name)
    return found.times, [int(word) if place % 2 else word for place, word in enumerate(words)]
