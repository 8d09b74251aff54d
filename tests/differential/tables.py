"""Awkward tables. A `Table` prints as the call that makes it again."""

import tempfile
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from .arithmetic import decimals, floats

# These leave a table well scaled, so they excuse no model.
BENIGN = (
    "ties",
    "zeros",
    "conflicting copies",
    "dependent column",
    "constant column",
    "imbalance",
    "separable",
    "counts",
    "fractional weights",
)
HARSH = ("heavy tails", "far rows", "scales", "offsets", "target units", "extreme weights")
CONTAINERS = ("array", "float32", "sparse", "memory map of integers")
# A table with more rows or columns than this is judged in float64.
_MOST_DECIMALS = 80


@dataclass(frozen=True)
class Table:
    """Normal columns, a noisy target and its labels, changed by each of `traits`."""

    seed: int
    rows: int
    columns: int
    traits: tuple[str, ...] = ()
    container: str = "array"
    classes: int = 2

    @property
    def is_well_scaled(self):
        rounded_dependence = self.container == "float32" and "dependent column" in self.traits
        return not (rounded_dependence or set(self.traits) & set(HARSH))

    def precise(self, values):
        """Numbers in the arithmetic in which this table is judged."""
        return (decimals if max(self.rows, self.columns) <= _MOST_DECIMALS else floats)(values)

    def contained(self, values):
        """A matrix as the model is given it."""
        if self.container == "sparse":
            return sparse.csr_array(values)
        if self.container == "memory map of integers" and abs(values).max() < 2**63:
            with tempfile.TemporaryFile() as file:
                mapped = np.memmap(file, np.int64, "w+", shape=values.shape)
            mapped[:] = values
            return mapped
        return values.astype(np.float32 if self.container == "float32" else float)

    @cached_property
    def X(self):
        """In float64, the very values that the container holds."""
        X, rng = self._plain.copy(), self._rng("X")
        if "far rows" in self.traits:
            for row in rng.choice(self.rows, rng.integers(1, 3)):
                cells = rng.integers(self.columns) if rng.random() < 0.5 else slice(None)
                X[row, cells] = (X[row, cells] + 0.5) * 10.0 ** rng.integers(2, 10)
        if "offsets" in self.traits:
            X += rng.choice([0, 2000, -1e5, 1.7e9], self.columns)
        if "scales" in self.traits:
            X *= 10.0 ** rng.integers(-6, 7, rng.choice([1, self.columns]))
        if self.container == "memory map of integers":
            return X.round().clip(-(2.0**53), 2.0**53)
        return X.astype(np.float32).astype(float) if self.container == "float32" else X

    @cached_property
    def gram(self):
        return self.X @ self.X.T

    @cached_property
    def y(self):
        rng = self._rng("y")
        if "wild targets" in self.traits:  # It is never drawn: a test asks for it.
            is_wild = rng.permutation(self.rows) <= rng.choice([0, 0.05, 0.15]) * self.rows
            return np.where(is_wild, rng.choice([99999, 9999999999, -9999999999]), self._response)
        if "target units" in self.traits:
            return (self._response + rng.choice([0, 1e3, 1e9])) * 10.0 ** rng.integers(-6, 7)
        return self._response

    @cached_property
    def labels(self):
        """0, 1, ..., by quantiles of the target. Every class has a row."""
        shares = (0.1 if "imbalance" in self.traits else 1.0) ** np.arange(self.classes)
        sizes = 1 + (shares / shares.sum() * (self.rows - self.classes)).astype(int)
        sizes[0] += self.rows - sizes.sum()
        return np.repeat(np.arange(self.classes), sizes)[self._response.argsort().argsort()]

    @cached_property
    def weights(self):
        weights, rng = np.ones(self.rows), self._rng("weights")
        if "counts" in self.traits:
            weights *= rng.integers(0, 4, self.rows)
            weights[np.unique(self.labels, return_index=True)[1]] = 1
        if "fractional weights" in self.traits:
            weights *= rng.uniform(0.2, 2, self.rows)
        if "extreme weights" in self.traits:
            weights *= 10 ** rng.uniform(-6, 6, self.rows)
        return weights

    @cached_property
    def offset(self):
        """A number to add to each row's score."""
        return self._rng("offset").normal(-3, 2, self.rows)

    @cached_property
    def _plain(self):
        rng, shape = self._rng("plain"), (self.rows, self.columns)
        X = rng.standard_cauchy(shape) if "heavy tails" in self.traits else rng.normal(size=shape)
        if "ties" in self.traits:
            X = X.round()
        if "zeros" in self.traits:
            X *= rng.random(shape) < min(0.4, 20 / self.columns)
        if "conflicting copies" in self.traits:
            X[: self.rows // 3] = X[rng.integers(self.rows // 3, self.rows, self.rows // 3)]
        if "constant column" in self.traits:
            X[:, self.columns // 2] = rng.choice([0, 1, 0.1])
        if "dependent column" in self.traits and self.columns > 1:
            X[:, -1] = X[:, :-1][:, :2] @ rng.choice([1, -1, 0.3], min(2, self.columns - 1))
        return X

    @cached_property
    def _response(self):
        rng = self._rng("response")
        slopes = rng.normal(size=self.columns)
        signal = self._plain @ slopes / np.linalg.norm(slopes)
        draw = rng.standard_cauchy if "heavy tails" in self.traits else rng.standard_normal
        noise = draw(self.rows) * (1e-9 if "separable" in self.traits else 0.7)
        return (signal + noise).round() if "ties" in self.traits else signal + noise

    def _rng(self, purpose):
        """A stream for each purpose, so that dropping one trait leaves the others as they were."""
        return np.random.default_rng([self.seed, *purpose.encode()])


def draw_table(random, containers=CONTAINERS, classes=(2, 2, 3)):
    """A small table: of ordinary shape, of a few rows, or of more columns than rows."""
    ordinary, few, wide = ((15, 60), (1, 6)), ((3, 9), (1, 4)), ((3, 12), (13, 24))
    shape = [random.randint(*ends) for ends in random.choice([ordinary, ordinary, few, wide])]
    traits = random.sample(BENIGN, random.randint(0, 4))
    traits += random.sample(HARSH, random.choice([0, 0, 1, 1, 2, 3]))
    seed = random.randint(0, 10**6)
    return Table(seed, *shape, tuple(traits), random.choice(containers), random.choice(classes))
