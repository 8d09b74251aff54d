"""The network that predicts numbers."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import MultiOutputMixin
from sklearn.utils import Bunch

from ..core.arrays import Data, Floats, Matrix
from ..core.design.moments import Moments
from ..core.estimator import fitting
from ..core.regressor import Regressor
from ..core.reporting import warn
from ..core.validation.parameters import Rule, one_of
from ..core.validation.targets import check_targets, check_weights, target_moments
from .base import NeuralNet
from .network.forward import Layer, Network
from .network.losses import Loss, SigmoidSquaredError, SquaredError, TanhSquaredError
from .training.dataset import Dataset
from .training.target_scaling import TargetScaling

# The loss for each output activation.
_OUTPUT_LOSSES: dict[str, Loss] = {
    "identity": SquaredError(),
    "sigmoid": SigmoidSquaredError(),
    "tanh": TanhSquaredError(),
}


class NeuralNetRegressor(MultiOutputMixin, Regressor, NeuralNet):
    """Predict one or more numbers with a multilayer perceptron, trained by backpropagation.

    It descends on ``½·mean ‖y - a‖² + k·‖w‖²``, with linear outputs a, after giving each target
    mean 0 and variance 1. So the units of y do not matter, and in `loss_curve_`, `target_loss`
    and `tol`, predicting the mean costs ½ for each target. X may be in raw units too. It
    trains in float32 for float32 input, and otherwise in float64.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int, default=(100,)
        The number of units in each hidden layer. ``()`` leaves only the output layer.
    activation : {"relu", "sigmoid", "tanh"}, default="relu"
        The activation function of the hidden units.
    output_activation : {"identity", "sigmoid", "tanh"}, default="identity"
        That of the output units. Under ``"sigmoid"`` or ``"tanh"`` the targets are used as given,
        and should lie from 0 to 1, or from -1 to 1.
    optimizer : {"adam", "sgd"}, default="adam"
        ``"sgd"`` is ``r ← r - eta·(mean gradient of the batch)``, plus `momentum`.
    eta : float, default=None
        The learning rate. None means 0.001 for adam, and 0.01 for sgd.
    momentum : float, default=0.0
        The fraction of its last step that sgd adds to the next (heavy-ball momentum).
    schedule : {"constant", "cosine"}, default="constant"
        ``"cosine"`` anneals the rate from `eta` to 0 over `max_iter` epochs.
    batch_size : int or None, default=128
        Rows in each minibatch. 1 is online training, and None is the full batch.
    k : float, default=None
        The strength of the L2 regularisation (weight decay), on the weights as they are trained.
        Intercepts are not penalised. None means ``min(0.01, √d / (2·n))`` for n rows of d columns,
        but 0 under ``optimizer="sgd"``, with `target_loss`, and in `partial_fit`.
    dropout : float, default=0.0
        The chance that a hidden unit is left out, for each row of each step.
    standardize : "auto" or bool, default="auto"
        Train on centred columns of about unit size, and fold that into the first layer. ``"auto"``
        leaves alone columns that are of unit size already, and gives one divisor to those that
        share a scale, such as pixels. True gives each column its own. False takes X as given.
    max_iter : int, default=200
        The most epochs that one call of `fit` runs. A run that stops short of `tol` or
        `target_loss` warns, and keeps the weights with the least loss.
    tol : float or None, default=1e-4
        Stop when `n_iter_no_change` epochs in a row fail to beat the lowest loss by this much.
        While the loss is over half that of a constant prediction, `tol` is relative to the
        difference of the two, so that a run can cross a plateau. None turns the rule off.
    n_iter_no_change : int, default=10
        The patience of the `tol` rule.
    target_loss : float, default=None
        Stop when an epoch's training loss falls below this.
    early_stopping : bool, default=False
        Hold some rows out, apply `tol` to their loss, and keep the weights that did best on them.
    validation_fraction : float, default=0.1
        The fraction of the rows that `early_stopping` holds out.
    warm_start : bool, default=False
        Make `fit` go on from where the last one ended.
    random_state : int, RandomState or None, default=None
        Seeds the initial weights, the order of the rows, dropout and the validation split.
        None draws from NumPy's global generator.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    coefs_ : list of arrays of shape (n_inputs, n_units)
        The weights of each layer. The first layer takes X in its own units. The last gives y in
        its own units, and is float64.
    intercepts_ : list of arrays of shape (n_units,)
        The biases of each layer, likewise. The first layer's are float64 if X was standardised.
    input_bounds_ : array of shape (2, n_features)
        X is clipped to these lower and upper bounds before the first layer. They are infinite,
        except in a column that had wild values, such as 9999999999 for "missing".
    k_ : float
        The strength of the regularisation in the last call.
    loss_curve_ : list of float
        For each epoch, the mean of the objective over its batches, each taken before its step.
    validation_loss_curve_ : list of float or None
        With `early_stopping`, the mean loss of the held-out rows after each epoch.
    n_iter_ : int
        The epochs run so far, over all calls.
    stop_reason_ : {"target_loss", "tol", "max_iter"}
        The rule that ended the last call.
    converged_ : bool
        Whether the loss reached `target_loss` or, with none given, stopped falling at a network
        that predicts better than a constant.

    See Also
    --------
    NeuralNetClassifier : The same network, for classes.
    LeastSquaresRegressor : The model with no hidden layer, solved exactly.

    Notes
    -----
    The initial weights are Glorot (Xavier) uniform. Adam has β₁ = 0.9, β₂ = 0.999 and ε = 1e-8.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_classic import NeuralNetRegressor
    >>> X = np.linspace(-2, 2, 200)[:, None]
    >>> dollars = 300_000 + 50_000 * X[:, 0] ** 2
    >>> model = NeuralNetRegressor(eta=0.01, random_state=0).fit(X, dollars)
    >>> model.predict([[1.0]]).round(-4)
    array([350000.])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **NeuralNet._rules,
        "output_activation": one_of(*_OUTPUT_LOSSES),
    }

    # The mean and variance of all the targets so far; None where targets are used as given.
    _y_moments_: dict[str, Any] | None

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] | int = (100,),
        *,
        activation: str = "relu",
        output_activation: str = "identity",
        optimizer: str = "adam",
        eta: float | None = None,
        momentum: float = 0.0,
        schedule: str = "constant",
        batch_size: int | None = 128,
        k: float | None = None,
        dropout: float = 0.0,
        standardize: bool | str = "auto",
        max_iter: int = 200,
        tol: float | None = 1e-4,
        n_iter_no_change: int = 10,
        target_loss: float | None = None,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        warm_start: bool = False,
        random_state: int | np.random.RandomState | None = None,
        verbose: bool | int = False,
    ) -> None:
        super().__init__(
            hidden_layer_sizes=hidden_layer_sizes,
            activation=activation,
            optimizer=optimizer,
            eta=eta,
            momentum=momentum,
            schedule=schedule,
            batch_size=batch_size,
            k=k,
            dropout=dropout,
            standardize=standardize,
            max_iter=max_iter,
            tol=tol,
            n_iter_no_change=n_iter_no_change,
            target_loss=target_loss,
            early_stopping=early_stopping,
            validation_fraction=validation_fraction,
            warm_start=warm_start,
            random_state=random_state,
            verbose=verbose,
        )
        self.output_activation = output_activation

    @classmethod
    def from_weights(cls, coefs: Data, intercepts: Data, **params: Any) -> Self:
        """Build a fitted network from its weights. `partial_fit` can go on from it.

        Its targets are used as given, so that a step of sgd is the textbook's.

        Parameters
        ----------
        coefs : sequence of array-likes of shape (n_inputs, n_units)
            The weights of each layer, on X in its own units. A vector stands for a layer of one
            unit.
        intercepts : sequence of array-likes of shape (n_units,)
            The biases of each layer.
        **params
            Parameters of the constructor. With ``optimizer="sgd"``, `standardize` is False unless
            it is given, so that a step is the textbook's.
            ``activation="step"`` makes the hidden units threshold units, which predict but cannot
            be trained.

        Returns
        -------
        model : NeuralNetRegressor

        Examples
        --------
        >>> from sklearn_classic import NeuralNetRegressor
        >>> node = NeuralNetRegressor.from_weights([[1, 1]], [-1.5], output_activation="tanh")
        >>> node.predict([[1, 1]]).round(4)
        array([0.4621])
        """
        model = cls._from_layers(coefs, intercepts, params)
        n_outputs = len(model.intercepts_[-1])
        model._output_activation_ = model.output_activation
        model._y_is_vector_ = n_outputs == 1
        model._use_targets_as_given(n_outputs)
        model._store_weights(model._network())
        return model._list_fitted_attributes()

    @fitting
    def partial_fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Train for one epoch on these rows, going on from where the last call ended.

        X and y are standardised by all the rows seen so far, so a chunk may be a single row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        self
        """
        self._partial_fit(self._training_set(self._training_rows(X), y, sample_weight))
        return self

    def predict(self, X: Data) -> Floats:
        """Predict the targets, in their own units.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        y : array of shape (n_samples,) or (n_samples, n_targets)
        """
        outputs = self._outputs(self._map_rows(type(self)._output_scores, X))
        return outputs[:, 0] if self._y_is_vector_ else outputs

    def gradients(self, X: Data, y: Data, sample_weight: Data = None) -> Bunch:
        """Show the backward pass over these rows as one batch, with no dropout.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        gradients : Bunch
            `loss` is the objective on these rows. `coefs` and `intercepts` are its derivatives by
            `coefs_` and `intercepts_`. `deltas` holds each layer's error terms δ, rows by units:
            the derivatives of a row's loss by the pre-activations, times its weight over the mean.
        """
        X = self._checked_rows(X)
        y, weights = self._checked_targets(y, sample_weight, X.shape[0])
        gradients = self._gradients(self._dataset(X, y, weights))
        # The output layer is stored in the units of y.
        for arrays in (gradients.coefs, gradients.intercepts, gradients.deltas):
            arrays[-1] = arrays[-1] / self._y_scale_
        return gradients

    def _training_set(self, X: Matrix, y: Data, sample_weight: Data) -> Dataset:
        """Check the targets, and update the mean and scale that standardise them."""
        y, weights = self._checked_targets(y, sample_weight, X.shape[0])
        targets = y.reshape(len(y), -1)
        if self._has_weights:
            self._update_target_scaling(targets, weights)
        else:
            self._output_activation_ = self.output_activation
            self._y_is_vector_ = y.ndim == 1
            self._start_target_scaling(targets, weights)
        self._warn_of_unreachable_targets(targets, weights)
        return self._dataset(X, y, weights)

    def _warn_of_unreachable_targets(self, targets: Floats, weights: Floats) -> None:
        least, most = self._output_loss().outputs(np.array([-np.inf, np.inf]))
        is_outside = ((targets < least) | (targets > most)).any(axis=1)
        if is_outside[weights > 0].any():
            warn(
                f"y has values outside {least:g} to {most:g}, which output_activation="
                f"{self._output_activation_!r} can never give. Rescale y, or use 'identity'."
            )

    def _start_target_scaling(self, targets: Floats, weights: Floats) -> None:
        if self.output_activation == "identity":
            moments = target_moments(targets, weights)
            self._y_moments_ = vars(moments)
            self._set_target_scaling(TargetScaling.from_moments(moments))
        else:
            self._use_targets_as_given(targets.shape[1])

    def _use_targets_as_given(self, n_targets: int) -> None:
        self._y_moments_ = None
        self._set_target_scaling(TargetScaling(np.zeros(n_targets), np.ones(n_targets)))

    def _set_target_scaling(self, scaling: TargetScaling) -> None:
        self._y_mean_ = scaling.mean.copy()
        self._y_scale_ = scaling.scale.copy()

    def _checked_targets(self, y: Data, sample_weight: Data, n_rows: int) -> tuple[Floats, Floats]:
        y = check_targets(y, n_rows, multi_output=True)
        if self._has_weights and y[0].size != len(self._y_mean_):
            raise ValueError(
                f"y has {y[0].size} targets, but the network has {len(self._y_mean_)}."
            )
        return y, check_weights(sample_weight, n_rows)

    def _update_target_scaling(self, targets: Floats, weights: Floats) -> None:
        if self.output_activation != self._output_activation_:
            raise ValueError(
                f"The network's weights are for output_activation={self._output_activation_!r}. To "
                "start afresh with another, call fit with warm_start=False."
            )
        if self._y_moments_ is None:
            return
        moments = target_moments(targets, weights) + Moments(**self._y_moments_)
        self._y_moments_ = vars(moments)
        if not np.isfinite(moments.variance).all():
            raise ValueError("y is too far from the earlier targets for float64. Rescale them all.")
        old = TargetScaling(self._y_mean_, self._y_scale_)
        new = old.updated(moments)
        if new is not old:
            network = old.convert(self._network_in_training(), new)
            self._set_target_scaling(new)
            self._store_weights(network)
            self._forget_latest_weights()

    def _dataset(self, X: Matrix, y: Floats, weights: Floats) -> Dataset:
        targets = (y.reshape(len(y), -1) - self._y_mean_) / self._y_scale_
        return Dataset(X, targets, targets.shape[1], weights, np.flatnonzero(weights))

    def _output_loss(self) -> Loss:
        return _OUTPUT_LOSSES[self._output_activation_]

    def _store_weights(self, network: Network) -> None:
        # Converting there and back would round, and a resumed run would drift from a single one.
        self._trained_output_ = network.weights[-1], network.biases[-1]
        super()._store_weights(network.with_layer(-1, self._output_in_units_of_y()))

    def _output_in_units_of_y(self) -> Layer:
        W, b = self._trained_output_
        return Layer(W * self._y_scale_, b * self._y_scale_ + self._y_mean_)

    def _network_in_training(self) -> Network:
        # The output layer as trained, plus any edits the caller made to `coefs_` or `intercepts_`.
        network = super()._network_in_training()
        W, b = self._trained_output_
        stored = network.layer(-1)
        unedited = self._output_in_units_of_y()
        weight_edits = (stored.weights - unedited.weights) / self._y_scale_
        bias_edits = (stored.biases - unedited.biases) / self._y_scale_
        edited = Layer((W + weight_edits).astype(W.dtype), (b + bias_edits).astype(b.dtype))
        return network.with_layer(-1, edited)
