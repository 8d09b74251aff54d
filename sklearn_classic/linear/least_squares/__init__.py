"""Least squares: its estimators, its direct and iterative solvers, and its statistics."""
