"""The loops over table entries that the analyses need."""
