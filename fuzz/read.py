"""Feed the readers damaged logs, tables and format strings, with the kernels' bounds checked.

    python fuzz/read.py [--seconds 60] [--seed 0] [--keep FOLDER]

Anything but rows or clickbraid's own error is a finding. Its input is kept, to be made into a test.
"""

import argparse
import gzip
import io
import json
import os
import random
import tempfile
import time
import traceback
from pathlib import Path

os.environ["NUMBA_BOUNDSCHECK"] = "1"
os.environ["NUMBA_CACHE_DIR"] = str(Path(tempfile.gettempdir(), "clickbraid-fuzz"))  # Apart from the unchecked code.

import polars as pl

from clickbraid import ClickbraidError
from clickbraid.read import ReadOptions, open_input, read_chunks

CORPUS = Path(__file__).parents[1] / "tests" / "read"
TABLES = [
    b'Visits\n\nuser;session;page;date;time\n1;7;"/a;b";13/04/2026;9:00 PM\n1;7;"/""\n";03/04/2026;10:00\n',
    b'distinct_id,event,timestamp,properties\na,$pageview,1772614800,"{""$current_url"":""/"",""$session_id"":1}"\n',
    b'{"event_name":"page_view","event_timestamp":1772614800000000,"user_pseudo_id":"1.2","event_params":'
    b'[{"key":"page_location","value":{"string_value":"/\\u00e4"}}],"ip":"::1"}\n' * 2,
    b"time,ip,method,path,status\n2026-03-10T09:00:00Z,::1,GET,/,200\n",
    b"1 -1 2 -1 -2\n2 -1 -2\n",
    b"S1,home,cart,home\nS2,cart\n",
]
SNIPPETS = [
    *(bytes([byte]) for byte in b'"\\ \t\n\r\0{}[],;:#%$|-./\x1f\xff'),
    *(b"\\u", b"\\ud83c", b"\\x", b"\xef\xbb\xbf", b"9" * 25, b"[" * 70, b"\n#Fields: date\n", b"null", b": "),
    *(b"%{%s}t", b"%{%Q}t", b"%{%j}t", b"%{x}C", b"%h", b"$request", b'{"log":"', b"page", b"time"),
]


def seeds() -> list[tuple[bytes, dict]]:
    cases = json.loads((CORPUS / "expected.json").read_text(encoding="utf-8"))
    logs = [((CORPUS / "cases" / name).read_bytes(), case["options"]) for name, case in cases.items()]
    parquet = io.BytesIO()
    pl.read_ndjson(TABLES[2]).write_parquet(parquet)
    return logs + [(table, {}) for table in [*TABLES, parquet.getvalue()]] * 5


def mutate(text: bytes, other: bytes, chance: random.Random) -> bytes:
    for _ in range(chance.choice([1, 1, 2, 4, 16])):
        at, start = chance.randint(0, len(text)), chance.randint(0, len(other))
        added = chance.choice([b"", chance.choice(SNIPPETS), chance.randbytes(1), other[start : start + 80]])
        text = text[:at] + added + text[at + chance.choice([0, 0, 1, 1, 5, 40, len(text)]) :]
    return text


def check(file: Path, options: dict) -> None:
    options = {name: tuple(value) if isinstance(value, list) else value for name, value in options.items()}
    for chunk in read_chunks(open_input(file, ReadOptions(**options))):
        assert len(chunk.rows) == len(chunk.origins)
        assert (chunk.rows["position"].diff() > 0).all()
        assert chunk.rows["path" if "path" in chunk.rows.columns else "page"].null_count() == 0
        assert not any(chunk.rejected.null_count().row(0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, default=Path(tempfile.gettempdir(), "clickbraid-findings"))
    arguments = parser.parse_args()
    arguments.keep.mkdir(parents=True, exist_ok=True)
    chance, corpus, findings, tries = random.Random(arguments.seed), seeds(), set(), 0
    deadline = time.monotonic() + arguments.seconds
    while time.monotonic() < deadline:
        (text, options), (other, _) = chance.choices(corpus, k=2)
        if "log_format" in options and chance.random() < 0.5:
            options = {"log_format": mutate(options["log_format"].encode(), b"", chance).decode(errors="replace")}
        text = mutate(text, other, chance)
        file = arguments.keep / "input"
        file.write_bytes(mutate(gzip.compress(text), b"", chance) if chance.random() < 0.05 else text)
        tries += 1
        try:
            check(file, options)
        except ClickbraidError:
            pass
        except (Exception, pl.exceptions.PanicException) as error:
            place = [frame for frame in traceback.extract_tb(error.__traceback__) if "site-packages" not in frame[0]][
                -1
            ]
            if (place.filename, place.lineno) not in findings:
                findings.add((place.filename, place.lineno))
                kept = file.replace(file.with_name(f"{arguments.seed}-{tries}"))
                print(f"{kept} {options}\n  {Path(place.filename).name}:{place.lineno} {error!r:.200}")
    print(f"{tries:,} inputs, {len(findings)} findings")
    raise SystemExit(bool(findings))


if __name__ == "__main__":
    main()
