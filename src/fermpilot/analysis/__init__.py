"""What happened in past batches: their rates, their yields, and how they differ."""
