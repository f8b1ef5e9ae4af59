"""The library's own format. Nothing in a document is ever run."""
