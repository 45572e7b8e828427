"""Joining instrument exports and assay sheets into a batches table."""
