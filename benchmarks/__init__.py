"""Benchmarks time a process that has switched to its kernels, unless they start processes of their own."""

from diffbayes.runtime import warmup

warmup.end()
