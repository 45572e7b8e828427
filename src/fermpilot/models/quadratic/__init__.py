"""The second-order response surface."""
