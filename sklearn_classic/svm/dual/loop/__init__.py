"""The one solver loop. `run` has its steps, and each of its rules has a module:

- `goal`: the gap to reach, and how accurate that requires cvxopt to be. `outliers` tightens it.
- `polish`: when cvxopt's interior point is replaced by one on the bounds.
- `incumbent`: which point is the best, and whether the problem has converged.
- `monitor`: when a problem stops, and why.
"""
