"""What is wrong with a running batch."""
