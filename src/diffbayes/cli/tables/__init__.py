"""What the commands do with a table of rows, apart from how they talk to people."""
