import numpy as np
import polars as pl

from clickbraid.records import Record, pack, unpack


class Learned(Record, frozen=True):
    weights: np.ndarray
    pages: pl.Series
    links: pl.DataFrame
    names: dict[int, str]


def test_a_record_comes_back_whole():
    record = Learned(np.eye(2, dtype=np.float32), pl.Series("page", ["/é"]), pl.DataFrame({"a": [1]}), {-1: "x"})
    stored = unpack(pack(record), Learned)
    np.testing.assert_array_equal(stored.weights, record.weights, strict=True)
    assert stored.pages.equals(record.pages)
    assert stored.links.equals(record.links)
    assert stored.names == record.names
