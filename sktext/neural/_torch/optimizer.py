"""A trainable copy of a model's weights, and its optimizer."""

import numpy as np
import torch
from torch import Tensor

from ..architecture import is_embedding_matrix
from ..model import Checkpoint, ThoughtModel, WordLookup
from .devices import to_tensor
from .network import Network

_BETAS = (0.9, 0.99)
_MAX_GRADIENT_NORM = 5.0
_EMBEDDING_RATE_FACTOR = 30.0


class Optimizer:
    """Adam for the GRUs, and row-wise Adagrad for the embedding matrices.

    The cost of a step is therefore independent of the vocabulary size. A checkpoint omits Adam's
    first moments, which keeps a stored model small.
    """

    def __init__(self, model: ThoughtModel, device: torch.device) -> None:
        self.weights, self._second_moments = (
            {name: to_tensor(array.copy(), device) for name, array in arrays.items()}
            for arrays in (model.weights, model.second_moments)
        )
        self._first_moments = {
            name: torch.zeros_like(weight.requires_grad_())
            for name, weight in self.weights.items()
            if not is_embedding_matrix(name)
        }
        self._n_steps = self._n_initial_steps = model.n_steps
        self._tracked_rows: list[tuple[str, Tensor, Tensor]] = []

    def track_rows(self, name: str, rows: Tensor) -> Tensor:
        """Return a copy of distinct `rows` of an embedding matrix, which the next step updates."""
        values = self.weights[name].index_select(0, rows)
        if torch.is_grad_enabled():
            self._tracked_rows.append((name, rows, values.requires_grad_()))
        return values

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        """Apply and clear the gradients of the last backward pass."""
        self._n_steps += 1
        self._apply_adam(learning_rate)
        while self._tracked_rows:
            name, rows, values = self._tracked_rows.pop()
            assert values.grad is not None
            squares = values.grad.square().mean(1)
            sums = self._second_moments[name].index_add_(0, rows, squares)[rows]
            # The batch mean prevents a small first gradient from causing a full-size step.
            scales = (sums + squares.mean() + 1e-30).rsqrt_()
            scales *= -learning_rate * _EMBEDDING_RATE_FACTOR
            self.weights[name].index_add_(0, rows, values.grad.mul_(scales[:, None]))

    def make_checkpoint(self) -> Checkpoint:
        weights, second_moments = (
            {name: tensor.detach().to("cpu", copy=True).numpy() for name, tensor in tensors.items()}
            for tensors in (self.weights, self._second_moments)
        )
        return Checkpoint(weights, second_moments, self._n_steps)

    def _apply_adam(self, learning_rate: float) -> None:
        beta1, beta2 = _BETAS
        step_size = learning_rate * (1 - beta2**self._n_steps) ** 0.5
        step_size /= 1 - beta1 ** (self._n_steps - self._n_initial_steps)
        weights = [self.weights[name] for name in self._first_moments]
        torch.nn.utils.clip_grad_norm_(weights, _MAX_GRADIENT_NORM)
        for (name, first_moment), weight in zip(self._first_moments.items(), weights, strict=True):
            if weight.grad is not None:
                first_moment.lerp_(weight.grad, 1 - beta1)
                second_moment = self._second_moments[name].lerp_(weight.grad.square_(), 1 - beta2)
                weight.addcmul_(first_moment, (second_moment + 1e-18).rsqrt_(), value=-step_size)
                weight.grad = None


class TrainingNetwork(Network):
    """A network on the weights of its own `optimizer`, with dropout if gradients are enabled."""

    def __init__(
        self,
        model: ThoughtModel,
        lookup: WordLookup,
        device: torch.device,
        dropout: float,
        rng: np.random.Generator,
    ) -> None:
        self.optimizer, self._dropout, self._rng = Optimizer(model, device), dropout, rng
        super().__init__(model, lookup, self.optimizer.weights, device)

    def gather_rows(self, name: str, rows: np.ndarray) -> Tensor:
        distinct_rows, inverse = np.unique(rows.astype(np.int64), return_inverse=True)
        values = self.optimizer.track_rows(name, self.to_tensor(distinct_rows))
        return values.index_select(0, self.to_tensor(inverse))

    def apply_dropout(self, values: Tensor) -> Tensor:
        if not self._dropout or not torch.is_grad_enabled():
            return values
        mask = self._rng.random(tuple(values.shape), np.float32) >= self._dropout
        return values * (self.to_tensor(mask) * (1 / (1 - self._dropout)))
