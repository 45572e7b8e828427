"""The batches table, and what is remembered of it."""
