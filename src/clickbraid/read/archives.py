"""Unpacking a file a little at a time, so that neither damage nor a huge ratio costs more than it must."""

import bz2
import lzma
import sys
from collections.abc import Callable, Iterator
from itertools import chain
from typing import IO, Any

from isal import igzip_lib

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

PACKED_BYTES = 1 << 14
MAGIC_BYTES = 6
MAX_WINDOW = 1 << 28
DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    b"\x1f\x8b": lambda: igzip_lib.IgzipDecompressor(flag=igzip_lib.DECOMP_GZIP),
    b"BZh": bz2.BZ2Decompressor,
    b"\xfd7zXZ\x00": lambda: lzma.LZMADecompressor(memlimit=MAX_WINDOW),
    b"\x28\xb5\x2f\xfd": zstd.ZstdDecompressor,
    b"\x50\x2a\x4d\x18": zstd.ZstdDecompressor,  # pzstd begins with a frame to skip.
}
DAMAGE: Any = (OSError, igzip_lib.IsalError, lzma.LZMAError, zstd.ZstdError)


class DamagedArchive(Exception):  # noqa: N818
    """Raised once all that could be unpacked has been given."""


def decompressor_for(head: bytes) -> Callable[[], Any] | None:
    """What unpacks a file that begins so. Its name is not trusted."""
    return next((start for magic, start in DECOMPRESSORS.items() if head.startswith(magic)), None)


def unpack(stream: IO[bytes], limit: int) -> Iterator[bytes]:
    """A file's content, at most `limit` bytes at a time, through all its members if it is compressed."""
    head = stream.read(MAGIC_BYTES)
    start = decompressor_for(head)
    if start is None:
        yield head + stream.read(limit - len(head))
        yield from iter(lambda: stream.read(limit), b"")
        return
    given = 0
    try:
        for content in _members(chain([head], iter(lambda: stream.read(PACKED_BYTES), b"")), start, limit):
            given += len(content)
            yield content
    except DamagedArchive as damage:
        if damage.__cause__ is None:
            raise
        # A call that fails gives nothing, so go over it again, this time a byte at a time.
        for content in _members(_slowing(stream, stream.tell() - 2 * PACKED_BYTES), start, limit):
            yield content[given:]
            given = max(given - len(content), 0)
        raise


def _slowing(stream: IO[bytes], place: int) -> Iterator[bytes]:
    stream.seek(0)
    return iter(lambda: stream.read(PACKED_BYTES if stream.tell() < place - PACKED_BYTES else 1), b"")


def _members(pieces: Iterator[bytes], start: Callable[[], Any], limit: int) -> Iterator[bytes]:
    member = None
    for packed in pieces:
        while (member and not member.needs_input) or (packed := packed if member else packed.lstrip(b"\0")):
            member = member or start()
            try:
                content = member.decompress(packed, limit)
            except DAMAGE as error:
                raise DamagedArchive("damaged") from error
            packed, member = (member.unused_data, None) if member.eof else (b"", member)
            if content:
                yield content
    if member:
        raise DamagedArchive("cut short")
