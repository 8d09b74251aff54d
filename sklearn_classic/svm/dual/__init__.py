"""The dual problem of every SVM, solved through cvxopt's QP. In the order of one fit:

- `problem` states the dual, and reduces each kind of SVM to it. A new kind starts there.
- `solve` is the entry. It takes a `Task`, which is some `Problems` on a `training_set`. `jobs`
  gives each problem a `Job`: a `plan`, and the kernel matrix or the rows to solve on. It may
  first try `kernel/chunking`, as no size tells whether that suits. `stacking` puts small problems
  of like jobs in one `stack`, so that they go through the loop together.
- `loop/` has the one solver loop, with the rules for stopping, the best model and the polish.
- `kernel/` and `linear/` are the loop's back ends. Each keeps the protocol in `backend`.
- `qp/` has cvxopt solve the working sets that a back end selects.
- `certificate` computes the duality gap, by which every point is judged.
- `final_model` turns the loop's result into the `solutions` that an estimator stores.

Two words recur. A variable is *undecided* if it may not lie at a bound in the optimum: these are
the ones that LIBSVM's shrinking would keep. A *screen* is a cheap warm start, by SMO or Newton's
method, whose rough model tells which those are. Each back end has its own screen and its own test.

`one_class` and `hard_margin/` call `solve`, for the two SVMs that need more than a reduction.
"""
