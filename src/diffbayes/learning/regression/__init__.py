"""Learning the nodes of a network whose families may be regressions."""
