"""The command line. Only click is imported until a command runs, so that help comes at once."""

from synoro.cli.commands import main

__all__ = ["main"]
