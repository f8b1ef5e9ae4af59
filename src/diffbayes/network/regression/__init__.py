"""The parts of a regression: predictors, which add up the parents' effects, and a law that they steer."""
