"""What the classifier and regressor share: starting or resuming a run, and storing its result."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils import check_random_state

from ..core.arrays import Data, Floats, Matrix
from ..core.design.ranges import Ranges
from ..core.estimator import fitting
from ..core.reporting import DivergenceError, ProgressBar, record_stop, warn_unused
from ..core.validation import parameters
from ..core.validation.features import check_features
from ..core.validation.limits import check_size
from .network.activations import ACTIVATIONS
from .network.forward import Network
from .network.initialization import check_layers, glorot_uniform
from .stored import StoredNetwork
from .training.dataset import Dataset
from .training.diagnostics import warn_if_unscaled
from .training.epochs import values_in_training
from .training.input_scaling import InputScaling
from .training.input_units import measure, updated_scaling
from .training.loop import train
from .training.optimizers import choose_optimizer
from .training.penalty import default_penalty
from .training.records import Checkpoint, Run, Stream, TrainingResult


class NeuralNet(StoredNetwork):
    """A multilayer perceptron. Subclasses supply the targets and the output layer."""

    _rules: ClassVar[Mapping[str, parameters.Rule]] = {
        "hidden_layer_sizes": parameters.sequence_of(parameters.integer(1), allow_empty=True)
        | parameters.integer(1),
        "activation": parameters.one_of(*ACTIVATIONS),
        "optimizer": parameters.one_of("adam", "sgd"),
        "eta": parameters.POSITIVE | parameters.NONE,
        "momentum": parameters.number(least=0, below=1),
        "schedule": parameters.one_of("constant", "cosine"),
        "k": parameters.NON_NEGATIVE | parameters.NONE,
        "dropout": parameters.number(least=0, below=1),
        "standardize": parameters.one_of("auto") | parameters.BOOLEAN,
        "tol": parameters.NON_NEGATIVE | parameters.NONE,
        "n_iter_no_change": parameters.integer(1),
        "target_loss": parameters.POSITIVE | parameters.NONE,
        "early_stopping": parameters.BOOLEAN,
        "validation_fraction": parameters.FRACTION,
    }

    loss_curve_: list[float]
    validation_loss_curve_: list[float] | None
    converged_: bool
    _checkpoint_: dict[str, Any]
    # The fields of each `Ranges` in the history of the rows so far.
    _x_history_: list[dict[str, Floats]]
    # Whether it had weights before that history began: given ones, or trained on X as it was.
    _began_on_raw_rows_: bool

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] | int,
        *,
        activation: str,
        optimizer: str,
        eta: float | None,
        momentum: float,
        schedule: str,
        batch_size: int | None,
        k: float | None,
        dropout: float,
        standardize: bool | str,
        max_iter: int,
        tol: float | None,
        n_iter_no_change: int,
        target_loss: float | None,
        early_stopping: bool,
        validation_fraction: float,
        warm_start: bool,
        random_state: int | np.random.RandomState | None,
        verbose: bool | int,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.optimizer = optimizer
        self.eta = eta
        self.momentum = momentum
        self.schedule = schedule
        self.batch_size = batch_size
        self.k = k
        self.dropout = dropout
        self.standardize = standardize
        self.max_iter = max_iter
        self.tol = tol
        self.n_iter_no_change = n_iter_no_change
        self.target_loss = target_loss
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose

    @fitting
    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Train until a stopping rule fires.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        self
        """
        data = self._training_set(self._training_rows(X), y, sample_weight)
        self._warn_before_training(data, is_new=not self._has_weights)
        data = self._standardize(data)
        self._initialize(data)
        training, validation = self._split(data)
        run = self._run(training, validation, self._penalty(training))
        self._finish_fit(self._train(run))
        return self

    @classmethod
    def _from_layers(cls, coefs: Data, intercepts: Data, params: Mapping[str, Any]) -> Self:
        """A model with the given weights. The subclass then sets its classes or target scaling."""
        weights, biases = check_layers(coefs, intercepts)
        defaults: dict[str, Any] = {"hidden_layer_sizes": tuple(map(len, biases[:-1]))}
        if params.get("optimizer") == "sgd":
            defaults["standardize"] = False  # So that a step is the textbook's, on any X.
        model = cls(**{**defaults, **params})
        model._check_params()
        model.coefs_ = weights
        model.intercepts_ = biases
        model._require_hidden_sizes()
        model._warn_of_unused_parameters()
        model.n_features_in_ = len(weights[0])
        model._activation_ = model.activation
        model.k_ = float(model.k or 0)
        model._x_scaling_ = None
        model._x_history_ = []
        model._began_on_raw_rows_ = True
        model._trained_input_ = None
        model._reset_history(model._draw_seed())
        return model

    def _training_set(self, X: Matrix, y: Data, sample_weight: Data) -> Dataset:
        """Check y and the weights, and store the classes or the scaling of the targets."""
        raise NotImplementedError

    def _training_rows(self, X: Data) -> Matrix:
        rows = check_features(self, X, reset=not self._has_weights)
        if sparse.issparse(rows) or isinstance(X, np.memmap):
            return rows
        # A frame is stored by column, where drawing a row would miss the cache at every value.
        return np.ascontiguousarray(rows)

    def _standardize(self, data: Dataset, is_chunk: bool = False) -> Dataset:
        """Bring the scaling of X up to date with these rows, and return them in it."""
        history = [Ranges(**fields) for fields in getattr(self, "_x_history_", [])]
        dtype = self.coefs_[0].dtype if self._has_weights else data.dtype
        identity = InputScaling.identity(data.X.shape[1], dtype)
        old = self._input_scaling() or identity

        if not history:
            self._began_on_raw_rows_ = self._has_weights
        if not self.standardize:
            self._x_history_ = []
            self._set_input_scaling(old, identity, preserve_all=True)
            return data

        found = measure(data.X, data.weights, history)
        self._x_history_ = [vars(ranges) for ranges in found.history]
        always = self.standardize != "auto"
        n_rows = getattr(self, "_rows_seen_", 0) + len(data.rows)
        if is_chunk and not always and found.is_inconclusive(n_rows):
            new = old
        else:
            new = updated_scaling(old, found, always, is_new=not history)
        self._set_input_scaling(old, new, preserve_all=self._began_on_raw_rows_)
        return data if new.is_identity else replace(data, X=new.training_rows(data.X))

    def _set_input_scaling(self, old: InputScaling, new: InputScaling, preserve_all: bool) -> None:
        """Store the `new` scaling, and convert any weights to it."""
        fields = None if new.is_identity else vars(new)
        if not self._has_weights or new.equals(old):
            self._x_scaling_ = fields
            return
        network = old.convert(self._network_in_training(), new, preserve_all)
        self._x_scaling_ = fields
        self._store_weights(network)
        self._forget_latest_weights()

    def _forget_latest_weights(self) -> None:
        """After a change of units, the weights that early stopping would resume from are void."""
        self._checkpoint_ = self._checkpoint_ | {"latest": None}

    def _penalty(self, data: Dataset) -> float:
        """The k of `fit`. With none given, sgd and `target_loss` work on the plain loss."""
        if self.k is not None:
            return float(self.k)
        if self.optimizer == "sgd" or self.target_loss is not None:
            return 0.0
        return default_penalty(data)

    def _partial_fit(self, data: Dataset) -> None:
        """Run one epoch."""
        warn_unused(self, ["schedule", "early_stopping"], "in partial_fit")
        self._warn_before_training(data, is_new=not self._has_weights)
        data = self._standardize(data, is_chunk=True)
        self._initialize(data)
        # A stream has no known length, from which to choose a penalty.
        run = self._run(data, validation=None, k=float(self.k or 0))
        run = replace(run, max_epochs=1, cosine=False, tol=None)
        # The caller decides when to stop, so one epoch calls for no ConvergenceWarning.
        self._finish_fit(replace(self._train(run), advice=None))

    def _warn_before_training(self, data: Dataset, is_new: bool) -> None:
        self._warn_of_unused_parameters()
        if is_new and not self.standardize:
            warn_if_unscaled(data, getattr(self, "feature_names_in_", None))

    def _initialize(self, data: Dataset, seed: int | None = None) -> None:
        """Draw the initial weights, or check that the existing ones match the parameters."""
        self._activation_ = self.activation
        sizes = self._layer_sizes(data)
        check_size(
            self._training_bytes(data),
            f"Training a network of {' × '.join(f'{size:,}' for size in sizes)} units",
            "Lower hidden_layer_sizes or batch_size, or give X fewer columns.",
        )
        if self._has_weights:
            self._require_hidden_sizes()
            return
        self._reset_history(self._draw_seed() if seed is None else seed)
        activation = ACTIVATIONS[self.activation]
        parameters = glorot_uniform(
            sizes, activation, data.dtype, self._rng(Stream.INITIAL_WEIGHTS)
        )
        self._store_weights(Network(parameters, activation, self._output_loss()))

    def _layer_sizes(self, data: Dataset) -> list[int]:
        return [data.X.shape[1], *self._hidden_sizes(), data.n_outputs]

    def _batch_size(self, data: Dataset) -> int:
        return int(min(self.batch_size or len(data.rows), len(data.rows)))

    def _training_bytes(self, data: Dataset) -> int:
        n_states = choose_optimizer(self.optimizer, self.momentum).n_state_vectors
        n_values = values_in_training(self._layer_sizes(data), self._batch_size(data), n_states)
        return n_values * data.dtype.itemsize

    def _warn_of_unused_parameters(self) -> None:
        if self.optimizer != "sgd":
            warn_unused(self, ["momentum"], f"with optimizer={self.optimizer!r}")
        if not self._hidden_sizes():
            # "step" makes a classifier's output a threshold unit too.
            is_used = self.activation == "step" and is_classifier(self)
            unused = ["dropout"] if is_used else ["activation", "dropout"]
            warn_unused(self, unused, "with no hidden layer")
        if not self.early_stopping:
            warn_unused(self, ["validation_fraction"], "with early_stopping=False")
        if self.tol is None:
            warn_unused(self, ["n_iter_no_change"], "with tol=None")

    def _rng(self, stream: Stream) -> np.random.Generator:
        return np.random.default_rng([self._checkpoint_["seed"], stream])

    def _hidden_sizes(self) -> list[int]:
        return [int(size) for size in np.atleast_1d(self.hidden_layer_sizes)]

    def _require_hidden_sizes(self) -> None:
        sizes = tuple(len(biases) for biases in self.intercepts_[:-1])
        if list(sizes) != self._hidden_sizes():
            raise ValueError(
                f"hidden_layer_sizes={self.hidden_layer_sizes!r} does not match the network's "
                f"weights, which have {sizes}. To start afresh, call fit with warm_start=False."
            )

    def _draw_seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(np.iinfo(np.int32).max))

    def _reset_history(self, seed: int) -> None:
        self._checkpoint_ = vars(Checkpoint(seed))
        self._reset_mean_weight()
        self.loss_curve_ = []
        self.validation_loss_curve_ = None
        self.n_iter_ = 0
        self.stop_reason_ = None
        self.converged_ = False

    def _reset_mean_weight(self) -> None:
        self._rows_seen_ = 0
        self._mean_weight_ = 0.0

    def _update_mean_weight(self, data: Dataset) -> None:
        """Sample weights are divided by their mean over all chunks so far.

        Dividing by one chunk's mean would cancel the weight of a chunk of one row.
        """
        n_rows = len(data.rows)
        mean_weight = float(data.total_weight) / n_rows
        self._rows_seen_ += n_rows
        self._mean_weight_ += (mean_weight - self._mean_weight_) * (n_rows / self._rows_seen_)

    def _split(self, data: Dataset) -> tuple[Dataset, Dataset | None]:
        """The training and validation sets for `fit`. Resets the running mean sample weight."""
        self._reset_mean_weight()
        if not self.early_stopping:
            return data, None
        return data.split(self.validation_fraction, self._rng(Stream.VALIDATION_SPLIT))

    def _run(self, data: Dataset, validation: Dataset | None, k: float) -> Run:
        """Record `k_` and the weight of these rows, and describe a run from the present weights."""
        self.k_ = k
        self._update_mean_weight(data)
        network = self._network_in_training()
        checkpoint = Checkpoint(**self._checkpoint_)
        optimizer = choose_optimizer(self.optimizer, self.momentum)
        if len(checkpoint.optimizer_state) != optimizer.n_state_vectors:
            # No optimizer has run so far; or another, whose state means nothing to this one.
            zeros = [np.zeros(array.shape, array.dtype) for array in network.parameters]
            state = [zeros] * optimizer.n_state_vectors
            checkpoint = replace(checkpoint, steps=0, optimizer_state=state)
        return Run(
            network,
            checkpoint,
            data,
            validation,
            optimizer=optimizer,
            eta=float(self.eta or optimizer.default_rate),
            cosine=self.schedule == "cosine",
            momentum=float(self.momentum),
            batch_size=self._batch_size(data),
            k=k,
            dropout=float(self.dropout),
            mean_weight=self._mean_weight_,
            max_epochs=self.max_iter,
            target_loss=self.target_loss,
            tol=self.tol,
            patience=self.n_iter_no_change,
        )

    def _train(self, run: Run) -> TrainingResult:
        bar = ProgressBar(self.verbose, type(self).__name__, run.max_epochs, unit="epoch")

        def report(loss: float) -> None:
            bar.set_postfix_str(f"loss {loss:.4g}", refresh=False)
            bar.update()

        with bar:
            (result,) = train([run], report)
        if result.stop_reason == "diverged":
            cure = "" if self.standardize else ", or leave the scaling of X to standardize='auto'"
            raise DivergenceError(f"Training diverged at eta={run.eta:g}. Lower eta{cure}.")
        return result

    def _finish_fit(self, result: TrainingResult) -> None:
        self._store_weights(result.network)
        self._checkpoint_ = vars(result.checkpoint)
        if result.validation_losses:
            # The two curves stay aligned, even if some earlier epochs had no validation.
            earlier = self.validation_loss_curve_ or []
            padding = [math.nan] * (len(self.loss_curve_) - len(earlier))
            self.validation_loss_curve_ = earlier + padding + result.validation_losses
        self.loss_curve_ = self.loss_curve_ + result.losses
        record_stop(self, len(self.loss_curve_), result.stop_reason, result.advice)
        # With tol=None, reaching max_iter gives no warning, but it is not convergence either.
        self.converged_ = self.converged_ and result.stop_reason != "max_iter"
