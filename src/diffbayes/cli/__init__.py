"""The `diffbayes` command."""

from diffbayes.cli.app import app, main

__all__ = ["app", "main"]
