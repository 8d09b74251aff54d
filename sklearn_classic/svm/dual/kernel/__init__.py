"""The kernel back end, for any kernel: the decomposition method, on blocks of the kernel matrix.

`backend` keeps the loop's protocol. Its screen is `smo`. `conditions` tells which variables are
undecided, and `selection` picks some where they are too many. `subproblem` states their QP, whose
Newton systems are solved in `blocks` by the factors of `cholesky`. `precision` says where float32
serves. Where K is held as its factor, the screen is `chunking`.
"""
