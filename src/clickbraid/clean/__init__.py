"""Which lines are people's page views, and why each of the others is not."""

from clickbraid.clean.options import CleanOptions

__all__ = ["CleanOptions"]
