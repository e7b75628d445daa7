"""A batch of GRUs over packed sentences.

``torch.nn.GRU`` projects every occurrence of a word and runs one GRU at a time. On a CPU, its
backward pass over a packed batch is quadratic in the length. Here the caller projects each distinct
word once, all GRUs share each time step, and the backward pass is explicit.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

# The previous state, the gates and the candidate state of one time step.
type SavedStep = tuple[Tensor, Tensor, Tensor]


def run_grus(
    inputs: Tensor, ids: np.ndarray, recurrent: Tensor, step_sizes: list[int], pooling: str | None
) -> Tensor:
    """Run k GRUs of h units from the zero state.

    With ``x = inputs[gru, id]`` and ``u = state @ recurrent[gru]``, each split in three::

        reset, update = sigmoid(x0 + u0), sigmoid(x1 + u1)
        state = update * state + (1 - update) * tanh(x2 + reset * u2)

    Parameters
    ----------
    inputs : Tensor of shape (k, n_words, 3h)
    ids : ndarray of shape (k, n_tokens)
        The word of each token, in the order of `PackedSentences`.
    recurrent : Tensor of shape (k, h, 3h)
    step_sizes : list of int
    pooling : {"sum", "last"} or None

    Returns
    -------
    states : Tensor of shape (k, n_sentences, h), or (k, n_tokens, h) if `pooling` is None
    """
    first_rows = np.arange(len(inputs))[:, None] * inputs.shape[1]
    rows = torch.from_numpy(ids + first_rows).to(inputs.device).split(step_sizes, 1)
    arguments = (inputs.flatten(0, 1), rows, recurrent, pooling)
    if torch.is_grad_enabled() and (inputs.requires_grad or recurrent.requires_grad):
        return _GRUFunction.apply(*arguments)
    return _run_forward(*arguments, None)


def _run_forward(
    inputs: Tensor,
    step_rows: tuple[Tensor, ...],
    recurrent: Tensor,
    pooling: str | None,
    saved_steps: list[SavedStep] | None,
) -> Tensor:
    (k, h, _), n_active = recurrent.shape, step_rows[0].shape[1]
    state, pooled = inputs.new_zeros(2, k, n_active, h)
    active_pooled, states = pooled, []
    for step, rows in enumerate(step_rows):
        if rows.shape[1] < n_active:
            n_active = rows.shape[1]
            state, active_pooled = state[:, :n_active], pooled[:, :n_active]
        gates = torch.bmm(state, recurrent) if step else inputs.new_zeros(k, n_active, 3 * h)
        x_gates, x_candidate = torch.embedding(inputs, rows).split_with_sizes((2 * h, h), 2)
        u_gates, u_candidate = gates.split_with_sizes((2 * h, h), 2)
        reset, update = u_gates.add_(x_gates).sigmoid_().split_with_sizes((h, h), 2)
        candidate = torch.addcmul(x_candidate, reset, u_candidate).tanh_()
        if saved_steps is not None:
            saved_steps.append((state, gates, candidate))
        state = torch.lerp(candidate, state, update)
        if pooling is None:
            states.append(state)
        elif pooling == "sum":
            active_pooled.add_(state)
        else:
            active_pooled.copy_(state)
    return torch.cat(states, 1) if pooling is None else pooled


class _GRUFunction(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, rows: tuple[Tensor, ...], recurrent: Tensor, pooling: str | None
    ) -> Tensor:
        ctx.steps, ctx.pooling, ctx.rows, ctx.input_shape = [], pooling, rows, inputs.shape
        ctx.save_for_backward(recurrent)
        return _run_forward(inputs, rows, recurrent, pooling, ctx.steps)

    @staticmethod
    def backward(ctx: Any, d_output: Tensor) -> tuple[Tensor | None, ...]:
        (recurrent,) = ctx.saved_tensors
        k, h, _ = recurrent.shape
        transposed = recurrent.mT.contiguous()
        d_inputs, d_recurrent = recurrent.new_zeros(ctx.input_shape), torch.zeros_like(recurrent)
        d_previous, end = recurrent.new_zeros(k, 0, h), d_output.shape[1]
        for rows in reversed(ctx.rows):
            # Each gate is overwritten by its gradient after its last use.
            previous, gates, candidate = ctx.steps.pop()
            n_active, n_continuing = gates.shape[1], d_previous.shape[1]
            reset, update, u_candidate = gates.split_with_sizes((h, h, h), 2)
            d_state = d_output[:, :n_active] if ctx.pooling else d_output[:, end - n_active : end]
            d_state = d_state.clone(memory_format=torch.contiguous_format)
            if ctx.pooling == "last":
                d_state[:, :n_continuing].copy_(d_previous)
            else:
                d_state[:, :n_continuing].add_(d_previous)
            d_previous = d_state * update
            d_candidate = d_state.sub_(d_previous)
            update.mul_(previous - candidate).mul_(d_candidate)
            d_x_candidate = d_candidate.addcmul_(d_candidate, candidate.square_(), value=-1)
            d_u_candidate = d_x_candidate * reset
            torch.addcmul(u_candidate, u_candidate, reset, value=-1, out=reset).mul_(d_u_candidate)
            u_candidate.copy_(d_x_candidate)
            d_inputs.index_add_(0, rows.flatten(), gates.view(k * n_active, -1))
            if ctx.steps:  # the initial state is constant
                u_candidate.copy_(d_u_candidate)
                d_previous.baddbmm_(gates, transposed)
                d_recurrent.baddbmm_(previous.mT, gates)
            end -= n_active
        return d_inputs, None, d_recurrent, None
