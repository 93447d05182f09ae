"""From sessions to strands: the tabs, tasks or people whose clicks were logged as one visit."""

from clickbraid.strands.separator import Separator, SeparatorModel

__all__ = ["Separator", "SeparatorModel"]
