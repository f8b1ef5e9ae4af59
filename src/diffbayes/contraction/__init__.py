"""Sums of products of tables, over integer variables: planning and kernels."""
