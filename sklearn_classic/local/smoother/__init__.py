"""Local polynomial regression, solved directly at each query.

At a query q, minimise Σ sᵢ·W(‖xᵢ − q‖)·(yᵢ − p(xᵢ))² over polynomials p, and return p(q).
`direct` takes each `block` of nearby queries through four steps: `neighbours` finds the rows in
reach, `weights` weighs them, `moments` sums them, and `normal_equations` solves. `svd` solves
again where those equations are ill-conditioned.
"""
