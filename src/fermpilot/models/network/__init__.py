"""The neural networks of Peng et al. (2014)."""
