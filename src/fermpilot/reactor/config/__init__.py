"""The run file, and its check against the model."""
