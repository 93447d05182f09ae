"""Keying hashes by a history's secret, so that nobody without it can test a guessed address, cookie or line."""

import numpy as np
import polars as pl

from clickbraid.schema import present
from clickbraid.sessions.identity import ID_COLUMNS
from clickbraid.tables.distinct import per_distinct, stable_hash
from clickbraid.urls.privacy import IPV4, IPV6

SECRET_BYTES = 16
SIPHASH_START = np.frombuffer(b"somepseudorandomlygeneratedbytes", ">u8").astype(np.uint64)
HASHES_AT_ONCE = 1 << 14  # They stay in the processor's cache.
DOTTED = r"[0-9]{1,3}(?:\.[0-9]{1,3}){3}"
WRITTEN_IPV4 = rf"{IPV4}|%[0-9A-Fa-f]{{2}}{DOTTED}"


def keyed(hashes: np.ndarray, secret: bytes) -> np.ndarray:
    """SipHash-2-4 of each 64-bit value (Aumasson and Bernstein, 2012)."""
    words = hashes.view(np.uint64)
    starts = range(0, max(len(words), 1), HASHES_AT_ONCE)
    return np.concatenate([_siphash(words[at : at + HASHES_AT_ONCE], secret) for at in starts])


def _siphash(words: np.ndarray, secret: bytes) -> np.ndarray:
    v0, v1, v2, v3 = (np.full(len(words), start) for start in SIPHASH_START ^ np.tile(np.frombuffer(secret, "<u8"), 2))
    length = np.uint64(8 << 56)
    for before, into_v2, rounds in ((words, 0, 2), (length, 0, 2), (np.uint64(0), 0xFF, 4)):
        v3 ^= before
        v2 ^= np.uint64(into_v2)
        for _ in range(rounds):
            v0 += v1
            v2 += v3
            v1, v3, v0 = _rotated(v1, 13) ^ v0, _rotated(v3, 16) ^ v2, _rotated(v0, 32)
            v2 += v1
            v0 += v3
            v1, v3, v2 = _rotated(v1, 17) ^ v2, _rotated(v3, 21) ^ v0, _rotated(v2, 32)
        v0 ^= before
    return np.asarray(v0 ^ v1 ^ v2 ^ v3)


def _rotated(words: np.ndarray, bits: int) -> np.ndarray:
    return np.asarray((words << bits) | (words >> (64 - bits)))


def keyed_column(hashes: pl.Series, secret: bytes) -> pl.Series:
    return pl.Series(hashes.name, keyed(hashes.fill_null(0).to_numpy(), secret)).set(hashes.is_null(), None)


def pseudonymised(screened: pl.DataFrame, secret: bytes, hosts: tuple[str, ...]) -> pl.DataFrame:
    """Screened rows with their hashes keyed, and a stand-in for each address in a URL but the site's own `hosts`.

    What was equal stays equal, which is all that the later stages ask of either.
    """

    def stand_ins(texts: pl.Series) -> pl.Series:
        written = texts.filter(texts.str.contains(DOTTED)).str.extract_all(WRITTEN_IPV4).explode().drop_nulls()
        found = written.str.extract(f"{DOTTED}$", 0).unique()
        found = (
            found.filter(~found.is_in(hosts)).to_frame("ip").sort(pl.col("ip").str.len_bytes(), descending=True)["ip"]
        )
        if len(found):
            octets = keyed(stable_hash(found), secret).view(np.uint8).reshape(-1, 8)
            made = pl.select(pl.format("255.{}.{}.{}", *map(pl.Series, octets.T[:3]))).to_series()
            texts = texts.str.replace_many(dict(zip(found, made, strict=True)), leftmost=True)
        return texts.str.replace_all(IPV6, "2001:db8::")

    urls = present(("host", "path", "query", "referrer", "entry_referrer"), screened)
    return screened.with_columns(
        *(keyed_column(screened[name], secret) for name in present(("visitor_key", "address", *ID_COLUMNS), screened)),
        *(per_distinct(screened[name].cast(pl.String), stand_ins) for name in urls),
    )
