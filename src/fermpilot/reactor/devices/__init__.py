"""Links to a fermenter."""
