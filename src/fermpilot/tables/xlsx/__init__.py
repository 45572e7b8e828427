"""Writing workbooks: a new one, or the user's own with more rows."""
