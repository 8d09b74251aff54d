"""Least squares, logistic regression, the perceptron and quadratic features."""
