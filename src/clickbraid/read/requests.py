"""From the fields of log lines, whatever their format, to the table of requests."""

from functools import partial
from urllib.parse import unquote

import numpy as np
import polars as pl

from clickbraid.read.addresses import first_addresses
from clickbraid.read.fields import Fields
from clickbraid.read.formats import Format
from clickbraid.tables.distinct import per_distinct
from clickbraid.tables.views import TIME

REQUESTS = pl.Schema(
    {
        "time": TIME,
        "ip": pl.String(),
        "method": pl.String(),
        "path": pl.String(),
        "query": pl.String(),
        "status": pl.Int16(),
        "referrer": pl.String(),
        "user_agent": pl.String(),
        "bytes": pl.Int64(),
    }
)
WHERE_LOGGED = (
    "host",
    "user",
    "cookie",
    "forwarded_for",
    "peer",
    "content_type",
    "fetch_dest",
    "purpose",
    "source_kind",
)
HEADERS = ("referrer", "user_agent", "cookie")
VERBATIM = ("user", "content_type", "fetch_dest", "purpose", "source_kind", "logger")
NEEDS = {"path": "no method and target", "time": "no readable time", "ip": "no client address"}
FRACTIONS = {"milliseconds": 1000, "microseconds": 1}
PORT_DIGITS = 5
BLANKS = ["-", '""']
ORIGIN = r"^[a-zA-Z][a-zA-Z0-9+.-]*://([^/?]*)"
NEXT_LINE = r'\] "[A-Z]'  # A crash leaves half a line, and the next is written on to it.
ACCESS_LOGGER = "http.log.access"  # Caddy's other loggers also quote requests.


def requests_from(fields: Fields, count: int, format: Format, zone: str) -> pl.DataFrame:
    """A row for each of `count` lines, with a `fault` where it has to be rejected."""
    logged = fields.spans
    columns = _targets(fields, format) | _clients(fields)
    columns |= {name: fields.column(name, _present) for name in VERBATIM if name in logged}
    for name in {*HEADERS} & {*logged}:
        space = None if name == "referrer" else format.space
        columns[name], columns[f"glued {name}"] = fields.column(name, partial(_headers, space=space))
    if cookies := [name for name in logged if name.startswith("cookie=")]:
        pairs = [name.removeprefix("cookie=") + "=" + fields.column(name, _present) for name in cookies]
        joined = pl.concat_str(*pairs, columns.get("cookie"), separator="; ", ignore_nulls=True)
        columns["cookie"] = pl.select(joined.replace("", None)).to_series()
    if "host" in logged:
        columns["host"] = fields.column("host", lambda hosts: _bare_hosts(_present(hosts)))
    if "time" in logged:
        columns["time"] = _times(fields, format, zone)
    if "status" in logged:
        columns["status"] = fields.counts("status").cast(pl.Int16, strict=False).fill_null(0)
    if "bytes" in logged:
        columns["bytes"] = fields.counts("bytes")
    return checked(pl.DataFrame(columns, height=count))


def checked(rows: pl.DataFrame) -> pl.DataFrame:
    """Give rows the columns of requests, in order, and a `fault` where they lack what a request needs."""
    have = set(rows.columns)
    faults = [pl.when(pl.col(name).is_null()).then(pl.lit(reason)) for name, reason in NEEDS.items()]
    if glued := [name for name in have if name.startswith("glued")]:
        faults.insert(0, pl.when(pl.any_horizontal(glued)).then(pl.lit("cut off by the next line")))
    if "logger" in have:
        faults.insert(0, pl.when(~pl.col("logger").str.starts_with(ACCESS_LOGGER)).then(pl.lit("not an access entry")))
    typed = [
        (pl.col(c) if c in have else pl.lit(None)).cast(kind, strict=False).alias(c) for c, kind in REQUESTS.items()
    ]
    optional = [pl.col(name).cast(pl.String) for name in WHERE_LOGGED if name in have]
    return rows.lazy().with_columns(typed).select(*REQUESTS, *optional, fault=pl.coalesce(faults)).collect()


def _present(values: pl.Series) -> pl.Series:
    return values.set(values.is_in(BLANKS), None)


def _headers(values: pl.Series, space: str | None) -> pl.DataFrame:
    return pl.DataFrame({"value": _with_spaces(_present(values), space), "glued": values.str.contains(NEXT_LINE)})


def _with_spaces(values: pl.Series, space: str | None) -> pl.Series:
    """Put back the spaces of headers that have none."""
    if space is None:
        return values
    coded = (values.str.contains(space, literal=True) & ~values.str.contains(" ", literal=True)).arg_true()
    if space == "+":
        return values.scatter(coded, values[coded].str.replace_all("+", " ", literal=True))
    return values.scatter(coded, pl.Series(map(unquote, values[coded]), dtype=pl.String))


def _bare_hosts(hosts: pl.Series) -> pl.Series:
    return hosts.str.replace(r":[0-9]+$", "").str.to_lowercase()


def _times(fields: Fields, format: Format, zone: str) -> pl.Series:
    times = fields.times(format.zone or zone, format.time_pattern)
    for name in {*FRACTIONS} & {*fields.spans}:
        times = times.dt.truncate("1s") + (fields.counts(name).fill_null(0) * FRACTIONS[name]).cast(pl.Duration("us"))
    return times


def _clients(fields: Fields) -> dict[str, pl.Series]:
    clients = partial(first_addresses, names=True)
    found = {}
    if "client" in fields.spans:
        found["ip"] = fields.column("client", clients)
    elif "socket" in fields.spans:
        found["ip"] = fields._replace(spans={"ip": _less_ports(fields)}).column("ip", clients)
    if "forwarded_for" not in fields.spans:
        return found
    header, visitor = fields.column("forwarded_for", _forwarded)
    if "ip" not in found:
        return {"forwarded_for": header, "ip": visitor}
    return {"forwarded_for": header, "ip": visitor.fill_null(found["ip"]), "peer": found["ip"]}


def _less_ports(fields: Fields) -> np.ndarray:
    """Sockets up to their last colon, since an IPv6 address may have no brackets."""
    start, stop = fields.spans["socket"].T
    colon = stop
    for digits in range(PORT_DIGITS, 0, -1):
        at = np.maximum(stop - digits - 1, start)
        colon = np.where(fields.text[at] == ord(":"), at, colon)
    return np.column_stack([start, colon])


def _forwarded(headers: pl.Series) -> pl.DataFrame:
    headers = _present(headers).str.replace_all(",+", ", ", literal=True)
    return pl.DataFrame({"header": headers, "visitor": first_addresses(headers)})


def _targets(fields: Fields, format: Format) -> dict[str, pl.Series]:
    """`method`, `path`, `query` and, where targets name it, `host`. With no readable method there is no path."""
    if "request" in fields.spans:
        return fields.column("request", partial(_split_requests, absolute=format.absolute)).to_dict()
    if not {"method", "target"} <= {*fields.spans}:
        return {}
    found = fields.column("target", partial(_split_targets, absolute=format.absolute)).to_dict()
    found["method"] = fields.column("method", _methods)
    found["path"] = found["path"].zip_with(found["method"].is_not_null(), found["method"])
    if "query" in fields.spans:
        queries = fields.column("query", lambda texts: _present(texts).str.strip_prefix("?").replace("", None))
        found["query"] = found["query"].fill_null(queries)
    return found


def _methods(words: pl.Series) -> pl.Series:
    return words.zip_with(words.str.contains("^[A-Za-z][A-Za-z_-]*$"), words.clear(len(words)))


def _split_requests(requests: pl.Series, *, absolute: bool) -> pl.DataFrame:
    words, targets = requests.str.replace(r" [A-Z]+/[0-9.]+ *$", "").str.splitn(" ", 2).struct.unnest()
    methods = _methods(words)
    targets = targets.str.strip_chars(" ").zip_with(methods.is_not_null(), methods)
    return _split_targets(targets, absolute=absolute).with_columns(
        method=methods, glued=requests.str.contains(NEXT_LINE)
    )


def _split_targets(targets: pl.Series, *, absolute: bool) -> pl.DataFrame:
    columns = {"host": per_distinct(targets.str.extract(ORIGIN), _bare_hosts)} if absolute else {}
    unusual = (~targets.str.starts_with("/")).arg_true()
    if len(unusual):
        # Squid writes error:... and others a dash where there was no target.
        rest = targets[unusual].str.replace("^(error:.*|-)$", "").str.replace(ORIGIN + "/?", "/")
        targets = targets.clone().scatter(unusual, rest.replace("", None))
    path, query = targets.str.splitn("?", 2).struct.unnest()
    return pl.DataFrame({"path": path, "query": query.set(query == "", None), **columns})
