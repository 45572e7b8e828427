"""What a fit's user should know, in words."""
