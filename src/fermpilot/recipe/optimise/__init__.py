"""The best recipe, and the runs to make next."""
