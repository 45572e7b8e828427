"""From a file as a person saved it to a table of values."""
