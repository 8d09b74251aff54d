"""The tour that `python -m sklearn_classic` gives. Nothing here is public."""
