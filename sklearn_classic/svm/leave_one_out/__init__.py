"""An SVM's score of each training row, as it would be had the row been left out.

Leaving a row out takes its multiplier to 0. The free support vectors, whose multipliers lie between
their bounds, make up for that so as to stay on the margin. A variable's *role* is to be free, or to
be at one of its bounds.

- `values` is the entry, and `same_rows` checks that its data are those of the fit.
- `moves` finds how far the scores of one problem's `optimum` move, and chooses the method.
- `spans` takes one linear solve, which is exact while every variable keeps its role.
- `corrections` allows for the changes of role to first order, and picks the rows still in doubt.
- `decremental` follows the changes of role of such a row, on a `tableau`.
- `hessian` gives the spans from explicit features, and those of a smoothed hinge.
- `spaces` gives them all their kernel values.
"""
