"""From what a user names to chunks of rows."""

import glob
import gzip
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from clickbraid.read.options import ReadOptions
from clickbraid.tables.views import TIME

COMBINED = (
    r'^(?<ip>\S+) \S+ \S+ \[(?<time>[^\]]+)\] "(?<method>[A-Z]+) (?<path>[^ ?]+)(?:\?(?<query>\S+)?)?[^"]*" '
    r'(?<status>\d{3}) (?<bytes>\S+)(?: "(?<referrer>[^"]*)" "(?<user_agent>[^"]*)")?'
)


class Chunk(NamedTuple):
    rows: pl.DataFrame
    origins: pl.DataFrame
    rejected: pl.DataFrame
    warnings: tuple[str, ...]
    size: int


class Piece(NamedTuple):
    number: int
    source: Any
    kind: str
    size: int


class Input(NamedTuple):
    kind: str
    pieces: list[Piece]
    files: list[str]
    warnings: list[str]


class Log(NamedTuple):
    requests: pl.DataFrame
    rejected: pl.DataFrame


def open_input(inputs: Any, options: ReadOptions | None = None) -> Input:
    if isinstance(inputs, pl.DataFrame):
        return Input("events", [Piece(0, inputs, "events", int(inputs.estimated_size()))], [], [])
    names = [inputs] if isinstance(inputs, str | Path) else inputs
    files = sorted({file for name in names for file in glob.glob(str(name))})  # noqa: PTH207
    kind = "events" if ".csv" in files[0] else "log"
    return Input(kind, [Piece(n, file, kind, Path(file).stat().st_size) for n, file in enumerate(files)], files, [])


def read_piece(piece: Piece) -> Iterator[Chunk]:
    if piece.kind == "events":
        rows = piece.source if isinstance(piece.source, pl.DataFrame) else pl.read_csv(piece.source)
        rows = rows.rename({"session": "session_id"}, strict=False)
        if rows.schema.get("time") == pl.String:
            rows = rows.with_columns(pl.col("time").str.to_datetime(time_unit="us", time_zone="UTC"))
    else:
        data = Path(piece.source).read_bytes()
        text = (gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data).decode(errors="replace")
        rows = pl.Series(text.splitlines()).str.extract_groups(COMBINED).struct.unnest()
        rows = rows.with_columns(
            pl.col("time").str.to_datetime("%d/%b/%Y:%H:%M:%S %z", strict=False).cast(TIME),
            pl.col("status").cast(pl.Int16),
            pl.col("bytes").cast(pl.Int64, strict=False),
            pl.col("referrer", "user_agent").replace(["-", ""], None),
        )
    line = pl.int_range(1, pl.len() + 1)
    rows = rows.with_columns(position=line + (piece.number << 40), file=pl.lit(str(piece.source)[:200]), line=line)
    good = pl.col("page" if piece.kind == "events" else "time").is_not_null()
    rejected = rows.filter(~good).select("file", "line", reason=pl.lit("not a known log format"))
    rows = rows.filter(good)
    yield Chunk(rows.drop("file", "line"), rows.select("file", "line"), rejected, (), piece.size)


def read_chunks(source: Input) -> Iterator[Chunk]:
    for piece in source.pieces:
        yield from read_piece(piece)


def read_log(
    inputs: Any,
    *,
    log_format: str | None = None,
    escape: str = "default",
    timezone: str = "UTC",
    captured_request_headers: Sequence[str] = (),
) -> Log:
    chunks = list(read_chunks(open_input(inputs)))
    return Log(pl.concat(c.rows for c in chunks).drop("position"), pl.concat(c.rejected for c in chunks))
