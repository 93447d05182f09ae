"""Each cluster explains itself, and the whole run is added up."""

from clickbraid.summary.records import RunFacts, Summary

__all__ = ["RunFacts", "Summary"]
