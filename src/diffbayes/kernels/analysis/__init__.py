"""The loops over table entries and drawn numbers that the analyses need."""
