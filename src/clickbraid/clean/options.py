"""Which lines the user wants, and their overrides of the cleaning rules."""

from datetime import UTC, datetime, timedelta

import polars as pl

from clickbraid.clean.reasons import RULES
from clickbraid.errors import OptionError, choose
from clickbraid.records import Record
from clickbraid.urls.addresses import address_ranges

DATE_LENGTH = len("2026-03-10")


class CleanOptions(Record, frozen=True):
    """What to leave out, and what to keep in spite of the rules. docs/configuration.md describes each option."""

    since: str | None = None
    until: str | None = None
    timezone: str | None = None
    hosts: tuple[str, ...] = ()
    exclude_ip: tuple[str, ...] = ()
    drop_paths: tuple[str, ...] = ()
    drop_agents: tuple[str, ...] = ()
    keep_paths: tuple[str, ...] = ()
    keep_agents: tuple[str, ...] = ()
    disable: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        address_ranges(self.exclude_ip)
        for rule in self.disable:
            choose("cleaning rule", rule, dict.fromkeys(RULES))
        start, end = self.period
        if start and end and start >= end:
            raise OptionError(f"since ({self.since}) must be before until ({self.until}).")

    @property
    def period(self) -> tuple[datetime | None, datetime | None]:
        """The first moment that is kept, and the first that is not, in UTC."""
        return self._moment("since", self.since, timedelta()), self._moment("until", self.until, timedelta(days=1))

    def _moment(self, option: str, text: str | None, added_to_date: timedelta) -> datetime | None:
        if text is None:
            return None
        zone = self.timezone or "UTC"
        try:
            moment = datetime.fromisoformat(text) + (added_to_date if len(text) <= DATE_LENGTH else timedelta())
            if not moment.tzinfo:
                moment = pl.Series([moment]).dt.replace_time_zone(zone, ambiguous="earliest").item()
            return moment.astimezone(UTC)
        except (ValueError, OverflowError, pl.exceptions.PolarsError) as error:
            raise OptionError(
                f"Can't read {option} {text!r} in the timezone {zone!r}. Write 2026-03-10 or 2026-03-10T09:30."
            ) from error
