"""The `diffbayes` command."""

from diffbayes.cli.app import main

__all__ = ["main"]
