"""Designs for a first round."""
