"""From encoded rows to the networks of a classifier."""
