"""Studies, designs, fits, the best recipe and the next runs."""
