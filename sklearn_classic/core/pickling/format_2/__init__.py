"""States of format 2, rewritten in format 3: each keeps the defaults that it was made with."""

from . import linear, local, neural, summary, svm

FROM_FORMAT_2 = (
    linear.MIGRATIONS | local.MIGRATIONS | neural.MIGRATIONS | summary.MIGRATIONS | svm.MIGRATIONS
)
