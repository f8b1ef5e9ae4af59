"""Counterfactuals: the actual world and another, which differ by an intervention and share all noise."""
