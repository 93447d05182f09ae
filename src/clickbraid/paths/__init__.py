"""A site's links, and the Back clicks that never reached its log."""

from clickbraid.paths.completion import complete_paths, learn_paths
from clickbraid.paths.links import learn_links
from clickbraid.paths.model import PathModel

__all__ = ["PathModel", "complete_paths", "learn_links", "learn_paths"]
