"""The kinds of distribution that a node may have, behind one interface."""
