"""Hugin's NET language, which SamIam, GeNIe and bnlearn also write."""
