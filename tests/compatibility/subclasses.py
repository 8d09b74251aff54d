"""Users' subclasses that write their own pickled state, and pickles of them by old releases.

Releases 0.1.0 and 0.2.0 gave such a pickle no format version. `record` wrote each file in
`subclassed/`, from that release's code and the models in its own `tests/catalogue.py`. Those of
0.3.0 have their own `__setstate__` too, since only then did it leave our objects in the state.
"""

import pickle
from functools import cache
from pathlib import Path

import sklearn_classic

RECORDS = Path(__file__).parent / "subclassed"


class OwnGetstate:
    def __getstate__(self):
        return self.__dict__.copy()


class OwnGetstateAndSetstate(OwnGetstate):
    def __setstate__(self, state):
        self.__dict__.update(state)


class OwnGetstateAndExtendedSetstate(OwnGetstate):
    def __setstate__(self, state):
        super().__setstate__(state)
        self.was_loaded = True


OWN_STATE_METHODS = [OwnGetstate, OwnGetstateAndSetstate, OwnGetstateAndExtendedSetstate]


@cache
def __getattr__(name):
    """Make the class that a pickle names, such as `OwnGetstate_SoftMarginSVM`."""
    mixin, _, parent = name.partition("_")
    if not mixin.startswith("Own"):
        raise AttributeError(name)
    bases = globals()[mixin], getattr(sklearn_classic, parent)
    return type(name, bases, {"__module__": __name__})


def as_subclass(model, mixin=OwnGetstate):
    """An unfitted model with the parameters of `model`, and the methods of `mixin`."""
    return __getattr__(f"{mixin.__name__}_{type(model).__name__}")(**model.get_params(deep=False))


def record(catalogue, release, mixin=OwnGetstate):
    """Pickle a subclass of each model of `catalogue`, beside some rows and its answers."""
    examples = {}
    for name, parent in catalogue.MODELS.items():
        X, y = catalogue.sample(parent, n_classes=3, n_rows=24)
        model, queries = as_subclass(parent, mixin).fit(X, y), X[:6] + 0.1
        # Predicting leaves a function in 0.2.0's kernel SVMs, which no pickle can hold.
        twin = as_subclass(parent).fit(X, y)
        examples[name] = model, queries, catalogue.outputs(twin, queries)
    with (RECORDS / f"{release}.pickle").open("xb") as file:
        pickle.dump(examples, file, protocol=4)
