"""The UAI competition's formats. They have no names: variables and states are the integers 0, 1, ..."""
