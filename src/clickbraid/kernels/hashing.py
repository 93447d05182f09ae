"""Hashes that are the same on every machine and in every release, unlike Python's and Polars'."""

import numpy as np

from clickbraid.kernels.jit import kernel

FNV_OFFSET, FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
SPREAD = -0x61C8864680B583EB
FIRST_TABLE_SIZE = 1 << 12


@kernel
def hash_texts(text: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """FNV-1a of each of the byte strings that lie end to end in `text`."""
    hashes = np.empty(len(lengths), np.uint64)
    start = 0
    for row in range(len(lengths)):
        state = FNV_OFFSET
        for at in range(start, start + lengths[row]):
            state = np.multiply(state ^ text[at], FNV_PRIME)  # Unlike `*`, it overflows silently in plain Python.
        hashes[row] = state
        start += lengths[row]
    return hashes


@kernel
def number_hashes(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number distinct hashes in order of first appearance: each row's number, and the first row of each number."""
    numbers, firsts = np.empty(len(hashes), np.int32), np.empty(len(hashes), np.int32)
    count = row = 0
    size = FIRST_TABLE_SIZE
    while row < len(hashes):  # Each round has a larger table. A small one stays in the processor's cache.
        keys, table = np.empty(size, np.int64), np.empty(size, np.int32)
        for entry in range(size):
            table[entry] = -1
        number = 0
        while row < len(hashes) and 4 * count < size:
            key = hashes[firsts[number] if number < count else row]
            entry = np.multiply(key, SPREAD) >> 32 & size - 1
            while table[entry] >= 0 and keys[entry] != key:
                entry = entry + 1 & size - 1
            if table[entry] < 0:
                keys[entry], table[entry] = key, number
                number += 1
                if number <= count:  # It was known from the last round.
                    continue
                firsts[count] = row
                count += 1
            numbers[row] = table[entry]
            row += 1
        size *= 8
    return numbers, firsts[:count]


def mix(values: np.ndarray, salt: np.ndarray | int = 0) -> np.ndarray:
    """Spread integers evenly over 64 bits with SplitMix64. Another hash as `salt` combines the two."""
    state = values.astype(np.uint64) + (np.atleast_1d(salt).astype(np.uint64) + 1) * np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> 27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(state ^ (state >> 31))
