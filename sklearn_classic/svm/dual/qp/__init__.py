"""The quadratic program (QP) of one round of the loop.

`program` states it, `interior_point` has cvxopt solve it, and `working_sets` says how accurately.
`active_set` takes cvxopt's answer onto its bounds.
"""
