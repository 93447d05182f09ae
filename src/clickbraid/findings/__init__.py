"""The few things most worth acting on, each as a sentence that the tables bear out."""

from clickbraid.findings.likely_goals import likely_goals
from clickbraid.findings.ranking import find

__all__ = ["find", "likely_goals"]
