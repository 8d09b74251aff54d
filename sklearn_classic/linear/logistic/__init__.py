"""Logistic regression. A fit goes down this list:

- `estimator` checks the input, states a `Job` (`records`), stores the solution and warns.
- `solver` screens for separation, minimises, diagnoses, and retries if there was no minimum.
- `methods` runs the method that the settings choose: `newton_steps` (and then `far_rows`),
  `proximal`, `firth` or `gradient_descent`.
- `curvature` and `inexact` find Newton's step, for the `objective` and its `losses`.

Separation is proved by `single_columns` or by `stopping`, and recorded by `separation`.
"""
