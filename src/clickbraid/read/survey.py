"""A first look at each file: what it holds, whether it's a copy of another, and where it belongs in the order."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, pairwise
from typing import Literal, NamedTuple

from clickbraid.errors import InputError
from clickbraid.read.archives import MAGIC_BYTES, DamagedArchive, decompressor_for, unpack
from clickbraid.read.blocks import MAX_LINE, fields_directives
from clickbraid.read.chunks import open_parquet
from clickbraid.read.fields import padded
from clickbraid.read.files import File
from clickbraid.read.layouts import SAMPLE_ROWS, Layout, text_layout, typed_layout
from clickbraid.read.logs import time_range
from clickbraid.read.options import ReadOptions

HEAD_BYTES = 1 << 16
MAX_NOISE = 8 << 20  # How far into a file a log's first readable line may be.
END_BYTES = 1 << 11  # A few lines at either end of a log.
PARQUET, PARQUET_RATIO = b"PAR1", 5
PARSED_JSON = re.compile(rb'\{"time":"[^"]*","ip":"[^"]*","method":"[^"]*","path":".*?","query":')
UNMATCHED = "has no line that matches the log_format. Check it against the server's config."
UNKNOWN = (
    "is neither an access log in a known format nor an event table. "
    "For a log, give the server's format string with --log-format; for a session a line, --session-lines."
)
OTHER_FILES = {
    re.compile(rb"PK\x03\x04"): "is a ZIP archive or a workbook. Unpack it, or save the sheet as CSV.",
    re.compile(rb"(?s).{257}ustar[ \0]"): "is a tar archive. Unpack it, and name the folder.",
    re.compile(rb"\xff\xfe|\xfe\xff"): "is in UTF-16. Save it as UTF-8.",
    re.compile(rb"[^\r\n]*+\r[^\n]++\Z"): "ends its lines with carriage returns alone. Save it with Unix line ends.",
    re.compile(rb"\[\s*\{\s*\"|\{\r?\n"): "is JSON, but not one object a line. Convert it, as `jq -c '.[]'` does.",
}


class Surveyed(NamedTuple):
    """`size` is an estimate of the unpacked content. A file that is `divisible` can be read from any line on.

    One that is `parsed` is a table of requests, such as `parse` writes.
    """

    file: File
    kind: Literal["log", "events", "empty", "unusable"]
    problem: str = ""
    layout: Layout | str | None = None
    size: int = 0
    digest: bytes = b""
    times: tuple[int, int] = (0, 0)
    divisible: bool = False
    parsed: bool = False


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
    except InputError as error:
        return Surveyed(file, "unusable", str(error))
    if found:
        return found._replace(digest=hashlib.sha256(head.text[:HEAD_BYTES]).digest())
    if head.damage:
        return Surveyed(file, "unusable", f"{file.name} is {head.damage}, and none of it can be read.")
    if head.whole and not head.text.decode("utf-8-sig", "replace").strip():
        return Surveyed(file, "empty", f"{file.name} is empty.")
    return Surveyed(file, "unusable", f"{file.name} {UNMATCHED if options.log_format else UNKNOWN}")


def _head(file: File, size: int) -> Head:
    """The first bytes of content, past any NULs."""
    text, unpacked = b"", 0
    with file.open(block_size=size) as stream:
        plain = decompressor_for(stream.read(MAGIC_BYTES)) is None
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
    """What a file's head shows it to be. Before it is refused, it may yet be a log that begins with noise."""
    if head.text.startswith(PARQUET) and head.plain:
        return _as_parquet(file, options)
    for look, problem in OTHER_FILES.items():
        if look.match(head.text):
            raise InputError(f"{file.name} {problem}")
    found, refusal = _as_log(file, head, options), None
    if not found and not options.log_format:
        try:
            found = _as_table(file, head if head.whole else _head(file, MAX_LINE), options)
        except InputError as error:
            refusal = error
    if not found and not head.whole:
        found = _as_log(file, _head(file, MAX_NOISE), options)
    if refusal and not found:
        raise refusal
    return found


def _as_parquet(file: File, options: ReadOptions) -> Surveyed:
    with open_parquet(file) as table:
        layout = typed_layout(file.name, table.head(SAMPLE_ROWS).collect(), options)
    return Surveyed(file, layout.kind, layout=layout, size=file.size * PARQUET_RATIO, parsed=layout.kind == "log")


def _as_log(file: File, head: Head, options: ReadOptions) -> Surveyed | None:
    directive = next(iter(fields_directives(head.lines).values()), None)
    times = time_range(padded(head.lines), directive, options)
    if not (times or directive):
        return None
    divisible = head.plain and not directive and b'"log":' not in head.text  # Docker's lines may be pieces of one.
    found = Surveyed(file, "log", layout=directive, size=head.size, times=times or (0, 0), divisible=divisible)
    return found._replace(parsed=bool(PARSED_JSON.match(head.text)))


def _as_table(file: File, head: Head, options: ReadOptions) -> Surveyed | None:
    layout = text_layout(file.name, head.lines, options)
    return Surveyed(file, layout.kind, layout=layout, size=head.size, parsed=layout.kind == "log") if layout else None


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


def overlaps(files: list[Surveyed], options: ReadOptions) -> Iterator[str]:
    """A note on each log that begins within the one before it. Only a plain local file is cheap enough to search."""
    for earlier, later in pairwise(files):
        if not (earlier.divisible and earlier.file.is_local and earlier.file.size > HEAD_BYTES):
            continue
        with earlier.file.open() as stream:
            stream.seek(earlier.file.size - END_BYTES)
            ending = time_range(padded(stream.read(END_BYTES)), None, options)
        if ending and ending[1] > later.times[0] and _holds(earlier.file, _head(later.file, END_BYTES).text):
            yield (
                f"{later.file.name} begins with lines that {earlier.file.name} has too, so they are counted twice. "
                "Cut them from one of the two."
            )


def _holds(file: File, text: bytes) -> bool:
    return any(text in before[-len(text) :] + block for before, block in pairwise(chain([b""], _content(file))))


def _content(file: File) -> Iterator[bytes]:
    with file.open() as stream, suppress(DamagedArchive):
        yield from filter(None, unpack(stream, MAX_LINE))


def chronological(found: Surveyed) -> tuple[tuple[int, int], list[str | int]]:
    """A key that puts logs in the order they were written, and other files in the order of their names' numbers."""
    words = re.split(r"([0-9]{1,18})", found.file.name)
    return found.times, [int(word) if place % 2 else word for place, word in enumerate(words)]
