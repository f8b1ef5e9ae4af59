"""The loops that train classifiers and predict with them."""
