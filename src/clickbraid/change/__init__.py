"""What changed since an earlier result."""

from clickbraid.change.comparison import compare
from clickbraid.change.kinds import add_new_kinds

__all__ = ["add_new_kinds", "compare"]
