"""The linear back end, which works on the rows themselves and holds the model apart from β.

`backend` keeps the loop's protocol. Its screen is `newton`, after which `near_rows` says which rows
cvxopt gets. It reads the rows as `features`, of two kinds. With few columns K has low rank, and a
step costs n·d² (`low_rank`). With many, conjugate gradients need only products with the rows
(`matrix_free`, as `split` prepares them), and `rare_class` may give the screen a better start.
Under both, `rows` hides where the rows are stored.
"""
