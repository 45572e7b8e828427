"""Predictive control of the feed, with no clock. Only `advice` reads a table."""
