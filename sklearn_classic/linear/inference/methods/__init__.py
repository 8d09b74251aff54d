"""The public methods that the linear estimators inherit, such as `summary`."""
