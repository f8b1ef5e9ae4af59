"""GeNIe's XDSL: cpt, deterministic, noisymax, decision, utility and mau nodes, and the temporal plate."""
