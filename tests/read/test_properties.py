import codecs
import gzip
import random
import tempfile
import warnings
from itertools import pairwise
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

import clickbraid as cb
from tests.read.lines import log_text, read, write
from tests.read.test_events import CLEAN

CASES = Path(__file__).parent / "cases"
SAMPLES = [*(file.read_bytes() for file in sorted(CASES.iterdir())), CLEAN.encode(), b"/a /b\n/b\n"]
LINES = [
    line
    for name in ("mixed-formats.log", "caddy.jsonl", "aws-alb.log")
    for line in (CASES / name).read_bytes().splitlines()
]
SNIPPETS = st.sampled_from([b'"', b"\\", b" ", b"\n", b"\0", b"{", b",", b"\xff", b"9" * 20]) | st.binary(max_size=8)


def spliced(text, edits):
    for place, removed, added in edits:
        text = text[: int(place * len(text))] + added + text[int(place * len(text)) + removed :]
    return text


def harmed(texts):
    return st.builds(spliced, st.sampled_from(texts), st.lists(st.tuples(st.floats(0, 1), st.integers(0, 9), SNIPPETS)))


@given(harmed(SAMPLES) | st.binary())
def test_any_bytes_give_rows_or_our_own_error(content):
    with (
        tempfile.TemporaryDirectory() as folder,
        warnings.catch_warnings(action="ignore", category=cb.ClickbraidWarning),
    ):
        try:
            rows, _ = read(write(Path(folder, "input"), content))
        except cb.InputError as error:
            assert "input" in str(error)  # noqa: PT017
        else:
            assert rows["path" if "path" in rows.columns else "page"].null_count() == 0


@given(st.lists(harmed(LINES), max_size=12))
def test_every_line_is_read_or_rejected(lines):
    content = log_text(1) + b"\n".join(lines)
    filled = [line.replace(codecs.BOM_UTF8, b"").strip(bytes(range(33))) for line in content.split(b"\n")]
    with tempfile.TemporaryDirectory() as folder:
        rows, rejected = read(write(Path(folder, "input"), content))
    assert len(rows) + len(rejected) == sum(line[:1] not in (b"", b"#") for line in filled)


@settings(max_examples=15)
@given(st.sets(st.integers(1, 39), max_size=6), st.integers(0, 99))
def test_splitting_a_log_and_shuffling_its_files_changes_nothing(cuts, seed):
    # Three lines share each second, so only a file's place in time can tell which came first.
    edges = [0, *sorted({cut // 4 * 4 + 1 for cut in cuts}), 44]
    chance = random.Random(seed)
    with tempfile.TemporaryDirectory() as folder:
        files = [
            write(Path(folder, f"{chance.random()}.log"), chance.choice([bytes, gzip.compress])(log_text(b - a, a)))
            for a, b in pairwise(edges)
        ]
        chance.shuffle(files)
        assert read(files)[0].equals(read(write(Path(folder, "whole"), log_text(44)))[0])
