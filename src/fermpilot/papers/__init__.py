"""The two reproductions and the demo."""
