"""Each training row's fit, as a refit without one observation of that row would make it.

`same_rows` finds the caller's rows among the distinct rows of the fit. `observations` says what
each of them loses. `refits` then solves with that hidden, by the same `smoother.left_out` that
chooses bandwidths.
"""
