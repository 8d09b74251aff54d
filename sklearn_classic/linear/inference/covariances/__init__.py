"""The covariance of the coefficients: the model's own, and the robust ones."""
