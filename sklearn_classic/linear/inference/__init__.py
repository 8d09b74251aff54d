"""Standard errors, tests and intervals of the linear models.

A summary is made in this order, and each step has its own module or folder:

1. `methods/`: the estimator's method, which checks the caller's `request`.
2. `fits/`: the model as a `Fit`, which gives its `estimates` and checks the training rows.
3. `covariances/`: a robust covariance in place of the model's own, if one was requested.
4. `report`, which runs steps 2 and 3, and chooses the distribution of the tests.
5. `summary`: the table.

`summarize` and `effects/` do the same for a model at the end of a Pipeline.
"""
