"""Figures and pages, for the command line and the app alike."""
