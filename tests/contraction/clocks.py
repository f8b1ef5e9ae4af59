"""Time that passes only when it is read, so that a sampler does the same work on any machine."""

import itertools
from unittest import mock


def ticking(seconds):
    """Each look at the clock takes so many seconds."""
    return mock.patch("time.monotonic", itertools.count(0.0, seconds).__next__)
