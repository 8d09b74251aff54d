"""The errors and warnings that say a problem has no optimum."""

__all__ = ["NotSeparableError", "NotSeparableWarning", "SeparationWarning"]


class NotSeparableError(ValueError):
    """The classes overlap, so no hard margin exists."""


class NotSeparableWarning(UserWarning):
    """The classes overlap, so a soft margin was fitted in place of the hard one."""


class SeparationWarning(UserWarning):
    """The classes are separated, so the logistic likelihood has no finite maximum."""
