"""The runs table, and the role of each of its columns."""
