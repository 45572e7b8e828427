"""The feasible space of a study."""
