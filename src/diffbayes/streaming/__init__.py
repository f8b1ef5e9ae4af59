"""Table files through a model, chunk by chunk, as the commands do it."""

from diffbayes.streaming.stream import TableStream

__all__ = ["TableStream"]
