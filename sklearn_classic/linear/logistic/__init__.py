"""Logistic regression: its estimator, its objective, its solvers and its statistics."""
