"""Batches, model structures, the filter, identification and forecasts."""
