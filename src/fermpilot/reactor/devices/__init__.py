"""Links to a fermenter, and which of their readings can be used."""
