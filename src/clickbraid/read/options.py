"""The options for reading logs and event tables."""

import polars as pl

from clickbraid.errors import OptionError
from clickbraid.records import Record

NGINX_ESCAPES = ("default", "json", "none")
SPREADSHEET = "spreadsheet"
DAY_FIRST = {"day-first": True, "month-first": False}


class ReadOptions(Record, frozen=True):
    """How to read logs and event tables. docs/inputs.md describes each option."""

    log_format: str | None = None
    escape: str = "default"
    timezone: str | None = None
    encoding: str | None = None
    captured_request_headers: tuple[str, ...] = ()
    date_format: str | None = None
    session_lines: bool = False
    page_column: str | None = None
    time_column: str | None = None
    user_column: str | None = None
    session_column: str | None = None
    tab_column: str | None = None
    referrer_column: str | None = None
    label_column: str | None = None
    keep_columns: tuple[str, ...] = ()

    @property
    def zone(self) -> str:
        """The zone of times that name none."""
        return self.timezone or "UTC"

    @property
    def date_pattern(self) -> str | None:
        return None if self.date_format in DAY_FIRST else self.date_format

    def __post_init__(self) -> None:
        if self.date_pattern and self.date_pattern != SPREADSHEET and "%" not in self.date_pattern:
            raise OptionError(
                f"Unknown date_format {self.date_format!r}. Give {', '.join(DAY_FIRST)}, {SPREADSHEET} or a pattern"
                " such as '%d/%m/%Y %H:%M'."
            )
        if self.escape not in NGINX_ESCAPES:
            raise OptionError(f"Unknown escape {self.escape!r}. Choose from: {', '.join(NGINX_ESCAPES)}.")
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError) as error:
            raise OptionError(f"Unknown encoding {self.encoding!r}. Give a name such as windows-1252.") from error
        try:
            pl.Series([0], dtype=pl.Datetime).dt.replace_time_zone(self.zone)
        except pl.exceptions.PolarsError as error:
            raise OptionError(f"Unknown timezone {self.timezone!r}. Give a name such as Europe/Berlin.") from error
