"""The `clickbraid` command. Its modules import the rest of the product only when a command runs."""

from clickbraid.cli.commands import app
from clickbraid.cli.process import main

__all__ = ["app", "main"]
