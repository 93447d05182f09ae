"""From the files that a user names to an input that holds only the lines which a history has not met.

A changed file is read once, into a private copy, because the server and logrotate go on working meanwhile.
"""

import hashlib
import os
import re
import time
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from isal import isal_zlib
from msgspec.structs import replace

from clickbraid.errors import InputError, warn
from clickbraid.history.overlaps import HASH, Lines, find_known
from clickbraid.history.secret import keyed
from clickbraid.history.state import History
from clickbraid.kernels.hashing import hash_texts
from clickbraid.kernels.scanning import split_lines
from clickbraid.machine import in_threads
from clickbraid.read import Input, Piece, ReadOptions
from clickbraid.read.archives import MAGIC_BYTES, DamagedArchive, decompressor_for, unpack
from clickbraid.read.blocks import MAX_LINE, OFFSET_BITS, FileRange, Segment
from clickbraid.read.chunks import RowBatch, blocks_of, open_parquet, read_block
from clickbraid.read.fields import padded
from clickbraid.read.files import File, Spool, find_files
from clickbraid.read.inputs import _without_results, open_files
from clickbraid.read.layouts import TableLayout
from clickbraid.read.logs import DIRECTIVE
from clickbraid.store.generations import new_file
from clickbraid.tables.views import as_frame

END_BYTES = 1 << 16
AT_REST_SECONDS = 24 * 3600  # A file that has not changed for so long has no more coming.
POOLED_LINES = 4096  # Smaller files share one store of hashes.
GZIP_WINDOW = 31
COPY_NOTE = re.compile(r": it is a copy of |more files were left out")


class Changed(NamedTuple):
    """A file whose `mark` the history doesn't know. Unless it is `finished`, its last line may be half written."""

    file: File
    mark: bytes | None
    finished: bool


class Snapshot(NamedTuple):
    """A part that points to its copy, the hashes of its `lines`, and whether the last was `held` back."""

    part: FileRange
    lines: Lines | None
    held: bool


def list_files(inputs: Any, output: Path, spool: Spool) -> list[File]:
    """The files of the inputs, less the history's own. A data frame is written to one."""
    if not isinstance(inputs, list):
        file = spool.write([], "The data frame")
        as_frame(inputs, needs=(), name="The input").select(pl.exclude(pl.Object)).write_parquet(file.path)
        return [file._replace(size=Path(file.path).stat().st_size)]
    files = _without_results(find_files(inputs, spool))
    return [file for file in files if not (file.is_local and _is_within(file.path, output))]


def _is_within(path: str, output: Path) -> bool:
    return Path(path).resolve().is_relative_to((output / ".history").resolve())


def find_changed(
    files: list[File], marks: dict[bytes, bytes], secret: bytes
) -> tuple[list[Changed], dict[bytes, bytes]]:
    """The files that have to be looked into, and the `marks` of the others.

    A mark maps to nothing if its file was read to the end, and else to the name that it had.
    """
    changed, unchanged = [], {}
    for file in files:
        mark, at_rest = _mark(file, secret), _is_at_rest(file)
        if mark and marks.get(mark) in ((b"",) if at_rest else (b"", _digest(file.path.encode(), secret))):
            unchanged[mark] = marks[mark]
        else:  # A half-written line in a file that was rotated will stay so.
            changed.append(Changed(file, mark, at_rest or mark in marks))
    return changed, unchanged


def _mark(file: File, secret: bytes) -> bytes | None:
    """A digest of a file's size and both its ends, which renaming leaves as it is. A bucket has its own checksum."""
    try:
        if not file.is_local:
            return _digest(file.system.ukey(file.path).encode(), secret) if file.is_seekable else None
        with file.open() as stream:
            head, size = stream.read(END_BYTES), stream.seek(0, os.SEEK_END)
            stream.seek(max(size - END_BYTES, 0))
            return _digest(b"%d %b %b" % (size, head, stream.read(END_BYTES)), secret)
    except (InputError, OSError):
        return None


def _digest(content: bytes, secret: bytes) -> bytes:
    return hashlib.blake2b(content, digest_size=16, key=secret).digest()


def _is_at_rest(file: File) -> bool:
    try:
        return not file.is_local or time.time() - Path(file.path).stat().st_mtime > AT_REST_SECONDS
    except OSError:
        return False


def take_new_lines(changed: list[Changed], history: History, options: ReadOptions, spool: Spool) -> Input | None:
    """An input of the lines that are new, if there are any. The history knows them and their files from now on."""
    state, source = history.state, _open_changed(changed, history, options, spool)
    parts = (
        [part._replace(stop=None) for piece in source.pieces for part in piece.parts if not part.start]
        if source
        else []
    )
    parts = [_numbered(part, number) for number, part in enumerate(parts, state.files)]
    growing = {one.file.path for one in changed if not one.finished}
    spool.allowance = np.inf
    take = partial(_snapshot, growing=growing, history=history, options=options, spool=spool)
    snapshots = list(in_threads(take, parts))

    held = {part.file.path for part, snapshot in zip(parts, snapshots, strict=True) if snapshot.held}
    for file, mark, _ in changed:
        if mark and mark == _mark(file, history.secret):  # Otherwise what was read is not what was marked.
            state.marks[mark] = _digest(file.path.encode(), history.secret) if file.path in held else b""

    new = sorted((_only(part, wanted, spool) for part, wanted in _compare(snapshots, history)), key=lambda p: p.number)
    if not source or not new:
        return None
    state.files += len(parts)
    state.kind = source.type
    return source._replace(pieces=[Piece(tuple(new), options, sum(piece.size for piece in source.pieces))], spool=spool)


def _open_changed(changed: list[Changed], history: History, options: ReadOptions, spool: Spool) -> Input | None:
    """Once there is a history, a night may well bring nothing but an empty log, or a longer error log."""
    kind, files = history.state.kind, [one.file for one in changed if one.file.size or not history.state.kind]
    try:
        source = open_files(files, options, spool) if files else None
    except InputError as error:
        if not kind:
            raise
        warn(*[str(error)] * (" is empty." not in str(error)))
        return None
    if source and kind and source.type != kind:
        warn(f"{source.files[0]} was left out: logs and event tables can't be in one history.")
        return None
    warn(*(warning for warning in source.warnings if not COPY_NOTE.search(warning)) if source else ())
    return source


def _numbered(part: FileRange, number: int) -> FileRange:
    """Files are numbered through the whole history, so that no two lines have one position."""
    layout = part.layout
    if isinstance(layout, TableLayout) and layout.meaning.numbered:
        layout = layout._replace(id_offset=number << OFFSET_BITS)
    return part._replace(number=number, layout=layout)


def _is_typed(part: FileRange) -> bool:
    return isinstance(part.layout, TableLayout) and part.layout.form == "typed"


def _snapshot(part: FileRange, growing: set[str], history: History, options: ReadOptions, spool: Spool) -> Snapshot:
    store, ends = new_file(history.lines / f"{history.number}-{part.number}", private=True), list[bool]()
    with store.open("wb") as hashes:

        def hashed(stretches: Iterable[bytes], of: FileRange) -> Iterator[bytes]:
            for stretch, text, spans in _entries(stretches, of):
                spans[:, 1] = np.minimum(spans[:, 1], spans[:, 0] + MAX_LINE)
                own = hash_texts(text, np.diff(spans.ravel(), prepend=0).astype(np.int64))[1::2]
                hashes.write(keyed(own.copy(), history.secret).astype(HASH).tobytes())
                yield stretch

        if _is_typed(part):
            for _ in hashed(_rows_as_lines(part), part._replace(layout=None)):
                pass
        else:
            stretches = _lines_to_take(part, part.file.path in growing, options, ends)
            part = part._replace(file=spool.write(_packed(hashed(stretches, part)), part.file.name))
    lines = None
    if store.stat().st_size:
        stored = np.memmap(store, HASH, "r")
        lines = Lines(store.name, 0, len(stored), int(stored[0]), isal_zlib.crc32(stored.data), True in ends)
    return Snapshot(part, lines, False in ends)


def _rows_as_lines(part: FileRange) -> Iterator[bytes]:
    for batch in blocks_of([part]):
        assert isinstance(batch, RowBatch)
        yield batch.rows.with_columns(pl.col(pl.Binary).bin.encode("hex")).write_ndjson().encode()


def _lines_to_take(part: FileRange, growing: bool, options: ReadOptions, ends: list[bool]) -> Iterator[bytes]:
    """A file's content in stretches of lines. If it ends without a line break, `ends` says whether that line is in."""
    before = b""
    with part.file.open() as stream:
        head = stream.read(MAGIC_BYTES)
        try:
            for stretch in _stretches(unpack(stream, MAX_LINE, head)):
                if not stretch.endswith(b"\n"):
                    ends.append(
                        not growing or bool(decompressor_for(head)) or _is_whole(stretch, before, part, options)
                    )
                if False not in ends:
                    yield (before := stretch)
        except DamagedArchive as damage:  # It may be that logrotate is writing it just now.
            ends.append(not growing)
            warn(*[f"{part.file.name} is {damage}. Only its beginning could be read."] * (not growing))


def _stretches(contents: Iterable[bytes]) -> Iterator[bytes]:
    """Whole lines, and last any that has no line break. One that is too long to read loses its middle."""
    rest = b""
    for content in contents:
        text = (rest + content).lstrip(b"\0")
        end = text.rfind(b"\n") + 1
        rest = text[end : end + 2 * MAX_LINE]
        if end:
            yield text[:end]
    if rest.strip():
        yield rest


def _is_whole(last: bytes, before: bytes, part: FileRange, options: ReadOptions) -> bool:
    """Whether a line with no line break is all there, as the last of an export often is."""
    layout, previous = part.layout, before[before.rfind(b"\n", 0, -1) + 1 :]
    if not isinstance(layout, TableLayout):
        is_cut = last.count(b'"') < previous.count(b'"') or (
            b'"' not in last and last.count(b" ") < previous.count(b" ")
        )
    elif separator := layout.separator.encode():
        cell = separator + last.rpartition(separator)[2]  # It is cut if it only ever begins another line's.
        is_cut = cell in before and not re.search(re.escape(cell) + rb"\r?\n", before)
        is_cut |= last.count(separator) < len(layout.header) - 1
    else:
        is_cut = False
    return not is_cut and len(read_block([Segment(part, layout, last + b"\n", 0, MAX_LINE, 1)], options).rows) > 0


def _entries(stretches: Iterable[bytes], part: FileRange) -> Iterator[tuple[bytes, np.ndarray, np.ndarray]]:
    """Each stretch, as it is and padded, with the spans of its lines. Headers are none: each file needs its own."""
    layout = part.layout
    skip = layout.skip if isinstance(layout, TableLayout) else 0
    for stretch in stretches:
        text = padded(stretch)
        spans, numbers = split_lines(text)
        is_entry = numbers >= skip if isinstance(layout, TableLayout) else text[spans[:, 0]] != DIRECTIVE
        yield stretch, text, spans[is_entry]
        skip = max(skip - stretch.count(b"\n"), 0) if skip else 0


def _packed(stretches: Iterable[bytes]) -> Iterator[bytes]:
    packer = isal_zlib.compressobj(0, wbits=GZIP_WINDOW)
    yield from map(packer.compress, stretches)
    yield packer.flush()


def _compare(snapshots: list[Snapshot], history: History) -> list[tuple[FileRange, np.ndarray | None]]:
    """The parts that have new lines, each with a mark for these unless all are. The history keeps their hashes."""
    state, folder = history.state, history.lines
    fresh = sorted(((one.part, one.lines) for one in snapshots if one.lines), key=lambda one: -one[1].count)
    files = [*state.known, *(lines for _, lines in fresh)]
    known, spare = find_known(files, len(state.known), folder)
    new: list[tuple[FileRange, np.ndarray | None]] = []
    for number, (part, lines) in enumerate(fresh, len(state.known)):
        wanted = np.ones(lines.count, np.bool_)
        for stretch in known[number]:
            wanted[stretch] = False
        if wanted.any():
            new.append((part, None if wanted.all() else wanted))

    kept = []
    with new_file(folder / f"{history.number}-small", private=True).open("wb") as pool:
        for number, lines in enumerate(files):
            if number not in spare and number >= len(state.known) and lines.count < POOLED_LINES:
                kept.append(replace(lines, store=Path(pool.name).name, start=pool.tell() // HASH.itemsize))
                pool.write(lines.hashes(folder).tobytes())
            elif number not in spare:
                kept.append(lines)
    state.known = kept
    return new


def _only(part: FileRange, wanted: np.ndarray | None, spool: Spool) -> FileRange:
    """A copy of a part with only the `wanted` lines. The others are left blank, so that all keep their numbers."""
    if wanted is None:
        return part
    if _is_typed(part):
        file = spool.write([], part.file.name)
        with open_parquet(part.file) as table:
            table.filter(pl.row_index().is_in(pl.Series(np.flatnonzero(wanted)).implode())).sink_parquet(file.path)
        return part._replace(file=file)

    def blanked(contents: Iterable[bytes]) -> Iterator[bytes]:
        done = 0
        for stretch, text, spans in _entries(_stretches(contents), part):
            known, done = spans[~wanted[done : done + len(spans)]], done + len(spans)
            lengths = np.diff(known.ravel(), prepend=0, append=len(stretch))
            yield text[: len(stretch)][np.repeat(np.arange(len(lengths)) % 2 == 0, lengths)].tobytes()

    with part.file.open() as stream:
        return part._replace(file=spool.write(_packed(blanked(unpack(stream, MAX_LINE))), part.file.name))
