"""A model of each response, and what it makes of the runs."""
