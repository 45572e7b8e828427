"""Predictive control of the feed, with no I/O and no clock."""
