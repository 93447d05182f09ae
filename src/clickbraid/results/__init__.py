"""A finished analysis: making one, showing it, saving it and opening it again."""

from clickbraid.results.result import Result, analyze, load

__all__ = ["Result", "analyze", "load"]
