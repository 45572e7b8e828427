"""Least-squares support vector regression."""
