"""The report on a recipe study."""
