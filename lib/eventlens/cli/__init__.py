"""The `eventlens` command."""

from eventlens.cli.commands import main

__all__ = ["main"]  # the entry point
