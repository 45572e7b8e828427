"""How far a model can be trusted, judged on batches that it never saw."""
