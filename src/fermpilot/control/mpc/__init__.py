"""The predictor, the constraints and the quadratic program."""
