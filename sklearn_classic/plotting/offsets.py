"""The one offset at which a logistic model is drawn. A grid's points have none of their own."""

from typing import Any

from ..core.validation.parameters import number
from ..linear import LogisticClassifier


def offset_keyword(model: Any, offset: float | None) -> dict[str, float]:
    """What to pass to the model's predictions, so that they are at this offset."""
    if offset is None:
        if isinstance(model, LogisticClassifier) and model._has_offset_:
            raise ValueError(
                "This model was fitted with an offset, so its picture needs one too. Pass one "
                "number as offset, such as the rows' mean, or offset=0 to leave it out on purpose."
            )
        return {}
    number().check("offset", offset)
    if not isinstance(model, LogisticClassifier):
        raise ValueError(f"offset is for LogisticClassifier; got {type(model).__name__}.")
    return {"offset": offset}
