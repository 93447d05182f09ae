"""The explorer: a saved result's report, served on this machine, in which everything can be clicked."""

from clickbraid.explore.app import create_app
from clickbraid.explore.server import Server

__all__ = ["Server", "create_app"]
