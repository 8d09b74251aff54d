"""The tolerances that several parts of the solver share. Every gap is a relative duality gap."""

# A gap this small is as near 0 as rounding allows.
LEAST_GAP = 1e-12
# Rounding that can add less than this to a gap does not matter.
NEGLIGIBLE_GAP = 1e-7
# At this gap the active set is nearly settled: enough for a model that only starts another.
ROUGH_GAP = 1e-2

# Sums that differ by less than this share of their terms' sizes are equal but for rounding.
SUM_TOLERANCE = 1e-12
# A row on the margin may be rounded to its wrong side. Where that matters, the margin is widened by
# this many rounding errors.
CLEARANCE = 8

# The most iterations in one run of an inner method: cvxopt, Newton's, or conjugate gradients.
MOST_INNER_ITERATIONS = 100
# A variable is as good as on a bound within this share of its usual size, or of its likely move.
NEAR_BOUND = 1e-3
