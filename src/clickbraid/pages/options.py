"""What a user can say about a site's pages."""

from clickbraid.records import Record


class PageOptions(Record, frozen=True):
    """Overrides of what is learned about a site's URLs."""

    hosts: tuple[str, ...] = ()
    keep_parameters: tuple[str, ...] = ()
    strip_parameters: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
