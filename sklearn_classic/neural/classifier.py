"""The network that predicts classes."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_expit, softmax
from sklearn.utils import Bunch, Tags

from ..core.arrays import Data, Floats, Matrix
from ..core.classifier import (
    Classifier,
    agreeing,
    logistic_log_probabilities,
    logistic_probabilities,
)
from ..core.estimator import fitting
from ..core.validation.labels import check_labels, classes_for_partial_fit
from ..core.validation.parameters import BOOLEAN, Rule, one_of
from ..core.validation.targets import check_weights
from .base import NeuralNet
from .labels import check_classes, check_label_matrix, is_label_matrix, label_columns
from .network.losses import Loss, SigmoidCrossEntropy, SigmoidSquaredError, SoftmaxCrossEntropy
from .training.dataset import Dataset


class NeuralNetClassifier(Classifier, NeuralNet):
    """Classify with a multilayer perceptron, trained by minibatch backpropagation.

    It descends on ``mean loss + k·‖w‖²``, with one output for two classes, and otherwise one for
    each class. X may be in raw units. It computes in float32 for float32 input, and otherwise in
    float64.

    A 0/1 matrix as y is a multilabel problem. Each column gets a sigmoid output, the loss is the
    sum over them, and `predict` gives a 0/1 matrix.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int, default=(100,)
        The number of units in each hidden layer. ``()`` leaves only the output layer.
    activation : {"relu", "sigmoid", "tanh"}, default="relu"
        The activation function of the hidden units.
    loss : {"cross_entropy", "squared_error"}, default="cross_entropy"
        ``"squared_error"`` puts sigmoid outputs under ``½·mean ‖y - a‖²``.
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
    class_weight : dict or "balanced", default=None
        Multiplies the weight of each class's rows. It must be None for a matrix y.
    warm_start : bool, default=False
        Make `fit` go on from where the last one ended.
    random_state : int, RandomState or None, default=None
        Seeds the initial weights, the order of the rows, dropout and the validation split.
        None draws from NumPy's global generator.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
        For a matrix y, the numbers of its columns.
    coefs_ : list of arrays of shape (n_inputs, n_units)
        The weights of each layer. The first layer takes X in its own units.
    intercepts_ : list of arrays of shape (n_units,)
        The biases of each layer. The first layer's are float64 if X was standardised.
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
    NeuralNetRegressor : The same network, for numeric targets.
    LogisticClassifier : The model with no hidden layer, solved to its optimum.

    Notes
    -----
    The initial weights are Glorot (Xavier) uniform. Adam has β₁ = 0.9, β₂ = 0.999 and ε = 1e-8.

    Examples
    --------
    >>> from sklearn_classic import NeuralNetClassifier
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], ["same", "differ", "differ", "same"]
    >>> model = NeuralNetClassifier((16,), eta=0.05, target_loss=0.01, random_state=0).fit(X, y)
    >>> model.predict(X).tolist(), model.stop_reason_
    (['same', 'differ', 'differ', 'same'], 'target_loss')
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **NeuralNet._rules,
        "loss": one_of("cross_entropy", "squared_error"),
    }

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] | int = (100,),
        *,
        activation: str = "relu",
        loss: str = "cross_entropy",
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
        class_weight: Mapping[Any, float] | str | None = None,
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
        self.loss = loss
        self.class_weight = class_weight

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @classmethod
    def from_weights(
        cls,
        coefs: Data,
        intercepts: Data,
        *,
        classes: Data = None,
        multilabel: bool = False,
        **params: Any,
    ) -> Self:
        """Build a fitted network from its weights. `partial_fit` can go on from it.

        Parameters
        ----------
        coefs : sequence of array-likes of shape (n_inputs, n_units)
            The weights of each layer, on X in its own units. A vector stands for a layer of one
            unit.
        intercepts : sequence of array-likes of shape (n_units,)
            The biases of each layer.
        classes : array-like of shape (n_classes,), default=None
            The labels, in sorted order. None means 0, 1, and so on.
        multilabel : bool, default=False
            Whether each output unit is a label of its own, in place of one of the classes.
        **params
            Parameters of the constructor. With ``optimizer="sgd"``, `standardize` is False unless
            it is given, so that a step is the textbook's.
            ``activation="step"`` makes threshold units, which give 1 above 0 and otherwise 0. They
            predict, but cannot be trained. For a tanh output unit, see
            `NeuralNetRegressor.from_weights`.

        Returns
        -------
        model : NeuralNetClassifier

        Examples
        --------
        >>> from sklearn_classic import NeuralNetClassifier
        >>> both = NeuralNetClassifier.from_weights([[1, 1]], [-1.5], activation="step")
        >>> both.predict([[0, 0], [0, 1], [1, 0], [1, 1]])
        array([0, 0, 0, 1])
        """
        BOOLEAN.check("multilabel", multilabel)
        model = cls._from_layers(coefs, intercepts, params)
        model._loss_ = model.loss
        model._multilabel_ = bool(multilabel)
        n_outputs = len(model.intercepts_[-1])
        if multilabel:
            model.classes_ = label_columns(classes, n_outputs)
        else:
            model.classes_ = check_classes(classes, n_outputs)
        return model._list_fitted_attributes()

    @fitting
    def partial_fit(
        self, X: Data, y: Data, classes: Data = None, sample_weight: Data = None
    ) -> Self:
        """Train for one epoch on these rows, going on from where the last call ended.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
        classes : array-like of shape (n_classes,), default=None
            All the labels that will ever occur. The first call needs them, unless y is a matrix.
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        self
        """
        X = self._training_rows(X)
        if not is_label_matrix(y):
            classes = classes_for_partial_fit(self, classes)
        self._partial_fit(self._training_set(X, y, sample_weight, classes))
        return self

    def predict_proba(self, X: Data) -> Floats:
        """Give each row the probability of each class.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        probabilities : array of shape (n_samples, n_classes)
            Under squared error, these are the sigmoid outputs divided by their sum. For a
            multilabel network they are each label's own output, and need not sum to 1.
        """
        return self._map_rows(type(self)._probabilities, X)

    def predict_log_proba(self, X: Data) -> Floats:
        """Give the logarithms of `predict_proba`, which stay finite where it underflows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        log_probabilities : array of shape (n_samples, n_classes)
        """
        return self._map_rows(type(self)._log_probabilities, X)

    def gradients(self, X: Data, y: Data, sample_weight: Data = None) -> Bunch:
        """Show the backward pass over these rows as one batch, with no dropout.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_labels)
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        gradients : Bunch
            `loss` is the objective on these rows. `coefs` and `intercepts` are its derivatives by
            `coefs_` and `intercepts_`. `deltas` holds each layer's error terms δ, rows by units:
            the derivatives of a row's loss by the pre-activations, times its weight over the mean.
        """
        data, _ = self._dataset(self._checked_rows(X), y, sample_weight, self.classes_)
        return self._gradients(data)

    def _training_set(
        self, X: Matrix, y: Data, sample_weight: Data, classes: Data = None
    ) -> Dataset:
        data, classes = self._dataset(X, y, sample_weight, classes)
        if self._has_weights and not np.array_equal(classes, self.classes_):
            raise ValueError(
                f"warm_start needs the classes of the last fit, {self.classes_.tolist()}; "
                f"y has {classes.tolist()}."
            )
        self.classes_ = classes
        self._loss_ = self.loss
        self._multilabel_ = data.y.ndim == 2
        return data

    def _dataset(
        self, X: Matrix, y: Data, sample_weight: Data, classes: Data
    ) -> tuple[Dataset, NDArray[Any]]:
        """Check y, a vector of classes or a 0/1 matrix. Returns the dataset and the classes."""
        multilabel = is_label_matrix(y)
        if self._has_weights and multilabel != self._multilabel_:
            kind = "a 0/1 matrix of labels" if self._multilabel_ else "a vector of classes"
            raise ValueError(f"y must be {kind}, as it is for the network's present weights.")
        if multilabel:
            return self._multilabel_dataset(X, y, sample_weight, classes)
        labels = check_labels(y, X.shape[0], sample_weight, self.class_weight, classes)
        n_outputs = 1 if len(labels.classes) == 2 else len(labels.classes)
        rows = np.flatnonzero(labels.weights)
        return Dataset(X, labels.codes, n_outputs, labels.weights, rows), labels.classes

    def _multilabel_dataset(
        self, X: Matrix, y: Data, sample_weight: Data, classes: Data
    ) -> tuple[Dataset, NDArray[Any]]:
        if self.class_weight is not None:
            raise ValueError(
                "class_weight needs one class for each row, and y is a matrix of labels. Weigh the "
                "rows with sample_weight, as from sklearn.utils.compute_sample_weight."
            )
        y = check_label_matrix(y, X.shape[0])
        weights = check_weights(sample_weight, X.shape[0])
        n_labels = y.shape[1]
        if self._has_weights and n_labels != len(self.classes_):
            raise ValueError(f"y has {n_labels} labels, but the network has {len(self.classes_)}.")
        data = Dataset(X, y, n_labels, weights, np.flatnonzero(weights))
        return data, label_columns(classes, n_labels)

    def _output_loss(self) -> Loss:
        if self._loss_ == "squared_error":
            return SigmoidSquaredError()
        is_binary = len(self.classes_) == 2 or self._multilabel_
        return SigmoidCrossEntropy() if is_binary else SoftmaxCrossEntropy()

    def _outputs(self, scores: Floats) -> Floats:
        if self._activation_ == "step":
            return (scores > 0).astype(scores.dtype)
        return super()._outputs(scores)

    def _scores(self, X: Matrix) -> Floats:
        scores = self._output_scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def _labels(self, X: Matrix) -> NDArray[Any]:
        return (self._scores(X) > 0).astype(int) if self._multilabel_ else super()._labels(X)

    def _probabilities(self, X: Matrix) -> Floats:
        scores = self._scores(X)
        if self._multilabel_:
            return logistic_probabilities(scores.ravel())[:, 1].reshape(scores.shape)
        if self._loss_ == "squared_error" and scores.ndim == 2:
            # In logarithms, since all the outputs of a row may underflow.
            return agreeing(softmax(log_expit(scores), axis=1), scores)
        return logistic_probabilities(scores)

    def _log_probabilities(self, X: Matrix) -> Floats:
        scores = self._scores(X)
        if self._multilabel_:
            return log_expit(scores)
        if self._loss_ == "squared_error" and scores.ndim == 2:
            return logistic_log_probabilities(log_expit(scores))
        return logistic_log_probabilities(scores)
