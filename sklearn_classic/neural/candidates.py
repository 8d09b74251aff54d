"""A search's small networks, trained in lockstep over `eta`, `k` and the folds.

A small network spends its time in calling NumPy, not in arithmetic. A stack of them shares each
call, and each network still takes the steps of its own fit, and stops by its own rule.
"""

import math
import threading
from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..core.arrays import BLOCK_BYTES, even_parts
from ..core.candidates import Fitted, Fold, fits_together
from ..core.threads import block_threads, single_threaded_blas
from .base import NeuralNet
from .classifier import NeuralNetClassifier
from .regressor import NeuralNetRegressor
from .training.dataset import Dataset
from .training.loop import train
from .training.records import Run, TrainingResult


class _Job(NamedTuple):
    """One candidate on one fold, ready to train."""

    fold: int
    candidate: int
    model: NeuralNet
    data: Dataset
    run: Run
    n_bytes: int


@fits_together([NeuralNetClassifier, NeuralNetRegressor], ["eta", "k"])
def fit_candidates(candidates: Sequence[NeuralNet], folds: Sequence[Fold]) -> Iterator[Fitted]:
    """Fit the networks that are small enough to stack. One that diverges is left out."""
    if candidates[0].verbose or any(sparse.issparse(fold.X) for fold in folds):
        return
    seed = folds[0].new_model(candidates[0])._draw_seed()
    jobs = [job for index, fold in enumerate(folds) for job in _jobs(candidates, index, fold, seed)]
    jobs.sort(key=_shapes)
    n_blocks = sum(job.n_bytes for job in jobs) / BLOCK_BYTES
    # BLAS cannot use its threads on products this small, so each thread trains a stack of about a
    # block. On much smaller stacks the threads would only wait for the GIL.
    with single_threaded_blas() as blas_threads:
        n_threads = max(1, min(blas_threads, math.ceil(n_blocks)))
    # Each round trains about a block of networks on each thread.
    n_rounds = max(1, int(n_blocks / n_threads))
    for round_jobs in even_parts(jobs, n_rounds):
        results = _train_at_once(even_parts(round_jobs, n_threads))
        for job, result in zip(round_jobs, results, strict=True):
            if result.stop_reason != "diverged":
                job.model._warn_before_training(job.data, is_new=True)
                job.model._finish_fit(result)
                yield Fitted(job.fold, job.candidate, job.model)


def _jobs(candidates: Sequence[NeuralNet], index: int, fold: Fold, seed: int) -> Iterator[_Job]:
    """Check the fold and draw the initial weights once, for all the candidates."""
    first = fold.new_model(candidates[0])
    data = first._training_set(np.ascontiguousarray(fold.X), fold.y, fold.sample_weight)
    # A larger network spends its time in arithmetic, and gains nothing from a stack.
    n_bytes = first._training_bytes(data)
    if n_bytes > BLOCK_BYTES:
        return
    data = first._standardize(data)
    first._initialize(data, seed)
    training, validation = first._split(data)
    shared = {name: value for name, value in vars(first).items() if name.endswith("_")}
    for candidate_index, candidate in enumerate(candidates):
        model = fold.new_model(candidate)
        model.__dict__.update(shared)
        run = model._run(training, validation, model._penalty(training))
        yield _Job(index, candidate_index, model, data, run, n_bytes)


def _shapes(job: _Job) -> tuple[int, ...]:
    """What the jobs of one stack must agree in."""
    data = job.run.data
    return len(data.rows), data.X.shape[1], data.n_outputs, data.dtype.itemsize


def _train_at_once(parts: Sequence[Sequence[_Job]]) -> list[TrainingResult]:
    """Train each part on a thread, a stack at a time. Ctrl-C ends them all within an epoch."""
    interrupted = threading.Event()

    def check_interrupt(loss: float) -> None:
        if interrupted.is_set():
            raise KeyboardInterrupt

    def train_part(part: Sequence[_Job]) -> list[TrainingResult]:
        return [
            result
            for _, stack in groupby(part, _shapes)
            for result in train([job.run for job in stack], check_interrupt)
        ]

    with block_threads() as map_parts:
        try:
            return list(chain.from_iterable(map_parts(train_part, parts)))
        finally:
            interrupted.set()
