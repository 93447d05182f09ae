import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from clickbraid.kernels.hashing import hash_texts, mix
from clickbraid.tables.distinct import stable_hash


def plain_fnv(text):
    state = 0xCBF29CE484222325
    for byte in text:
        state = (state ^ byte) * 0x100000001B3 % 2**64
    return state


@given(st.lists(st.binary(max_size=20)))
def test_kernel_agrees_with_its_twin(texts):
    lengths = np.array([len(text) for text in texts], np.int64)
    assert hash_texts(np.frombuffer(b"".join(texts), np.uint8), lengths).tolist() == [plain_fnv(t) for t in texts]


def test_mix_is_splitmix64():
    assert mix(np.array([0]))[0] == 0xE220A8397B1DCDAF


def test_hash_follows_the_value_and_the_seed_but_not_the_row():
    hashes = stable_hash(pl.Series(["é", "b", "é"]))
    assert hashes[0] == hashes[2] != hashes[1]
    assert stable_hash(pl.Series(["é"]), seed=1)[0] != hashes[0]
    assert len(stable_hash(pl.Series([], dtype=pl.String))) == 0
