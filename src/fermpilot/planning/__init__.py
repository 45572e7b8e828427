"""The schedule that makes the most product, planned from a model of the culture."""
