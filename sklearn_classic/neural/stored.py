"""A network's weights, which are stored in the caller's units, and the two passes through them."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from sklearn.utils import Bunch

from ..core.arrays import Data, Floats, Matrix
from ..core.estimator import Estimator
from ..core.validation.limits import check_size
from .network.activations import ACTIVATIONS
from .network.backward import Backpropagation
from .network.forward import Layer, Network
from .network.losses import Loss
from .training.dataset import Dataset
from .training.input_scaling import InputScaling


class StoredNetwork(Estimator):
    """Holds `coefs_` and `intercepts_`, and derives from them the network to train or predict."""

    k: float | None
    k_: float
    coefs_: list[Floats]
    intercepts_: list[Floats]
    _activation_: str
    # The fields of the `InputScaling`, and the first layer as trained. None if X is used as given.
    _x_scaling_: dict[str, Floats] | None = None
    _trained_input_: tuple[Floats, Floats] | None

    @property
    def input_bounds_(self) -> Floats:
        """The least and the greatest value of each column that the first layer is given."""
        scaling = self._input_scaling() or InputScaling.identity(self.n_features_in_, np.float64)
        return np.array([scaling.low, scaling.high])

    def activations(self, X: Data) -> list[Floats]:
        """Show the forward pass, with no dropout.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        activations : list of arrays of shape (n_samples, n_units)
            The output of each hidden layer, and last that of the output layer.
        """
        X = self._checked_rows(X)
        network = self._network_on_centred_rows()
        _check_pass_size(network, X.shape[0])
        with np.errstate(all="ignore"):
            *hidden, scores = network.forward(self._centred(X))
        return [*hidden, self._outputs(_require_no_overflow(scores))]

    @property
    def _has_weights(self) -> bool:
        return hasattr(self, "coefs_")

    def _output_loss(self) -> Loss:
        raise NotImplementedError

    def _outputs(self, scores: Floats) -> Floats:
        """The activations of the output layer."""
        return self._output_loss().outputs(scores)

    def _input_scaling(self) -> InputScaling | None:
        return InputScaling(**self._x_scaling_) if self._x_scaling_ else None

    def _network(self) -> Network:
        """The network that `coefs_` and `intercepts_` describe."""
        return Network(
            [*self.coefs_, *self.intercepts_], ACTIVATIONS[self._activation_], self._output_loss()
        )

    def _network_in_training(self) -> Network:
        """The network as it is trained: on standardised columns, and a regressor's targets."""
        network = self._network()
        scaling = self._input_scaling()
        if scaling is None or self._trained_input_ is None:
            return network
        # The first layer as trained, plus any edits the caller made to `coefs_` or `intercepts_`.
        W, b = self._trained_input_
        stored = network.layer(0)
        unedited = scaling.folded(Layer(W, b))
        edits = Layer(stored.weights - unedited.weights, stored.biases - unedited.biases)
        edits = scaling.unfolded(edits)
        edited = Layer((W + edits.weights).astype(W.dtype), (b + edits.biases).astype(b.dtype))
        return network.with_layer(0, edited)

    def _network_on_centred_rows(self) -> Network:
        """The network that predicts. Centring X first keeps a column's last digits in float32."""
        network = self._network()
        if scaling := self._input_scaling():
            return network.with_layer(0, scaling.on_centred_rows(network.layer(0)))
        return network

    def _store_weights(self, network: Network) -> None:
        """Set `coefs_` and `intercepts_`, in the caller's units, from a network in training."""
        self._trained_input_ = None
        if scaling := self._input_scaling():
            # Folding and unfolding would round, and a resumed run would drift from a single one.
            self._trained_input_ = network.weights[0], network.biases[0]
            network = network.with_layer(0, scaling.folded(network.layer(0)))
        self.coefs_ = list(network.weights)
        self.intercepts_ = list(network.biases)

    def _centred(self, X: Matrix) -> Matrix:
        scaling = self._input_scaling()
        return scaling.centred(X) if scaling else X

    def _output_scores(self, X: Matrix) -> Floats:
        with np.errstate(all="ignore"):
            network = self._network_on_centred_rows()
            blocks = network.blocks(X, X.shape[0])
            scores = [network.forward(self._centred(X[rows]))[-1] for rows in blocks]
        return _require_no_overflow(np.concatenate(scores))

    def _gradients(self, data: Dataset) -> Bunch:
        """Backpropagate all the rows as one batch. A regressor's targets stay standardised."""
        if scaling := self._input_scaling():
            data = replace(data, X=scaling.standardized(data.X))
        network = self._network_in_training()
        n_rows = data.X.shape[0]
        _check_pass_size(network, n_rows)

        # 1. Sum the rows' derivatives, into arrays that are laid out as the network's are.
        dtype = network.weights[0].dtype
        gradient = replace(
            network, parameters=[np.empty(p.shape, dtype) for p in network.parameters]
        )
        backpropagate = Backpropagation(
            network, gradient.parameters, n_rows, sparse_input=sparse.issparse(data.X)
        )
        targets = data.targets(np.arange(n_rows), dtype)
        row_weights = (data.weights / data.weights.mean()).astype(dtype)[:, None]
        scores = np.empty_like(targets)
        k = self.k_ if self.k is None else float(self.k)
        with np.errstate(all="ignore"):
            backpropagate(data.X.astype(dtype, copy=False), targets, row_weights, scores)
            loss = data.objective(network, k)
        _require_no_overflow(scores)

        # 2. Take their means, add the penalty's, and return to the units of X.
        pairs = zip(gradient.weights, network.weights, strict=True)
        coefs = [total / n_rows + 2 * k * W for total, W in pairs]
        intercepts = [total / n_rows for total in gradient.biases]
        if scaling:
            coefs[0] = scaling.raw_gradient(Layer(coefs[0], intercepts[0]))
        return Bunch(coefs=coefs, intercepts=intercepts, deltas=backpropagate.deltas, loss=loss)


def _check_pass_size(network: Network, n_rows: int) -> None:
    n_units = sum(map(len, network.biases))
    what = f"Showing {n_units:,} units on {n_rows:,} rows"
    check_size(n_rows * n_units * network.weights[0].itemsize, what, "Pass fewer rows at a time.")


def _require_no_overflow(scores: Floats) -> Floats:
    if not np.isfinite(scores).all():
        raise ValueError(
            "X has values so large that the network's sums overflow. Scale it as the training "
            "rows were scaled."
        )
    return scores
