"""Each training row's scores, as a linear model would give them without that row.

- `least_squares` and `logistic` are the entries. `record` holds what they need of a fit.
- Ridge regression is exact, by `linear.least_squares.leave_one_out`.
- The others take one `newton_step` from their `optimum`. It inverts a matrix that is square in the
  active coefficients (`primal`, sped up along a path by `pair_products`) or in the rows (`dual`).
- `sign_changes` corrects that step where it would carry a lasso's coefficient far past 0.
- Least squares has `refits` for the rows that are still left.
"""
