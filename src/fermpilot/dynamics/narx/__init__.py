"""Zhu & Zhu's (2018) NARX model."""
