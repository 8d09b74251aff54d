"""One module for each family of the page.

A module has `FAMILY`, its title; `MEASURE`, what its judges report; `CASES`, timed beside peers;
and `STUDIES`, functions that give any other table.
"""

from . import (
    calibration,
    effects,
    kernel_svm,
    landmarks,
    least_squares,
    leave_one_out,
    linear_svm,
    local,
    logistic,
    networks,
    no_arguments,
    reports,
    scaling,
    searches,
)

SUITES = [
    no_arguments,
    searches,
    leave_one_out,
    calibration,
    least_squares,
    logistic,
    reports,
    effects,
    kernel_svm,
    landmarks,
    linear_svm,
    local,
    networks,
    scaling,
]
