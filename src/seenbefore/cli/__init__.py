"""The `seenbefore` command."""

from seenbefore.cli.commands import main

__all__ = ["main"]
