"""Bandwidth selection by leave-one-out cross-validation.

A bandwidth here is relative: a multiple of its column's length in `default.default_lengths`.
"""
