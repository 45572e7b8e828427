"""The files that a study leaves for its user."""
