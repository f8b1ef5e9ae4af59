"""Network files: one module a format."""
