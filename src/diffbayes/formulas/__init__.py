"""Formulas as data: their syntax, the expressions that they stand for, and the distributions in them."""
