"""The culture's balance: its states, its equations, and how they are stepped."""
