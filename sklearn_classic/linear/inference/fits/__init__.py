"""Each model as a `Fit`: what a report needs of it, made from what the estimator stored."""
