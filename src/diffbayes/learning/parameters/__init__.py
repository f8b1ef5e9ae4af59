"""Tables from data, for a given structure."""
