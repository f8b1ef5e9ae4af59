"""All Numba code. It works on plain arrays, and imports nothing of the domain."""
