"""What every estimator promises, one promise to a file."""
