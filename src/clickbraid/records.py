"""Typed records of options and of what was learned, and their stored form, which holds no code."""

import io
from typing import Any, TypeVar, get_origin

import msgspec
import numpy as np
import polars as pl


class Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An immutable value whose fields are plain types, records, numeric arrays, series or data frames.

    Field names are part of the stored format: a new field needs a default, and a renamed one a migration.
    """


AnyRecord = TypeVar("AnyRecord", bound=Record)


def pack(record: Record) -> bytes:
    """Write a record as MessagePack, with arrays as .npy and tables as Parquet."""
    return msgspec.msgpack.encode(record, enc_hook=_pack_table)


def unpack(stored: bytes, kind: type[AnyRecord]) -> AnyRecord:
    """Read what `pack` wrote, checking each field against its type."""
    return msgspec.msgpack.decode(stored, type=kind, dec_hook=_unpack_table)


def _pack_table(value: np.ndarray | pl.Series | pl.DataFrame) -> bytes:
    stream = io.BytesIO()
    if isinstance(value, np.ndarray):
        np.save(stream, value, allow_pickle=False)
    else:
        pl.DataFrame(value).write_parquet(stream)
    return stream.getvalue()


def _unpack_table(kind: type, stored: bytes) -> Any:
    if (get_origin(kind) or kind) is np.ndarray:
        return np.load(io.BytesIO(stored), allow_pickle=False)
    table = pl.read_parquet(io.BytesIO(stored))
    return table.to_series() if kind is pl.Series else table
