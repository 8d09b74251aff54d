"""The dual problem of every SVM, solved through cvxopt's QP. In the order of one fit:

- `problem` states the dual, and reduces each kind of SVM to it. A new kind starts there.
- `solve` is the entry. It gives each problem a `plan`, and puts small ones in one `stack`.
- `loop/` has the one solver loop, with the rules for stopping, the best model and the polish.
- `kernel/` and `linear/` are the loop's back ends. Each keeps the protocol in `backend`.
- `qp/` has cvxopt solve the working sets that a back end selects.
- `certificate` computes the duality gap, by which every point is judged.
- `final_model` turns the loop's result into the `solutions` that an estimator stores.

`one_class` and `hard_margin/` call `solve`, for the two SVMs that need more than a reduction.
"""
