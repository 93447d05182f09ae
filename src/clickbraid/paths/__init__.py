"""A site's links, and the Back clicks that never reached its log."""

from clickbraid.paths.completion import PathModel, complete_paths, learn_links, learn_paths

__all__ = ["PathModel", "complete_paths", "learn_links", "learn_paths"]
