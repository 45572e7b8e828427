"""A simulated fermenter to commission against."""
