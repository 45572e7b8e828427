"""The default recipe model: a Bayesian average over Gaussian processes."""
