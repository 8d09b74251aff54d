"""Kernel functions, the Gram matrix K, and prediction from support vectors. From the bottom up:

- `functions` has each kernel's `Evaluator`, which computes it for one block of rows against
  another. `choice` picks the evaluator for some rows, and `tiles` cuts the work to fit the cache.
- `rows` multiplies rows of K by a vector: from a stored K, afresh, or through LIBSVM's cache.
- `gram` is K for one training set, and `stack` is K for the problems that are solved together.
  `definite` checks that a kernel of the caller's is one.
- `landmarks` is Nyström's approximation of K, for which the linear kernel uses `span`.
- `factored` is K held as ΦΦᵀ, for the rows Φ of the linear kernel or the landmarks' features.
- `prediction` evaluates a fitted model.
"""
