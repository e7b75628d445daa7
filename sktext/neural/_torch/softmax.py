"""The cross-entropy of a large softmax, in blocks of rows to bound the memory of the logits."""

from typing import Any

import torch
from torch import Tensor

_BLOCK_LOGITS = 2**22


def compute_cross_entropy(
    states: Tensor, weights: Tensor, bias: Tensor, target_logits: Tensor, target_columns: Tensor
) -> Tensor:
    """Return the summed cross-entropy of a softmax over ``states @ weights.T + bias``.

    The target of row ``i`` is ``target_columns[i]``. ``target_logits[i]`` replaces its logit.
    """
    return _CrossEntropyFunction.apply(states, weights, bias, target_logits, target_columns)


class _CrossEntropyFunction(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,
        weights: Tensor,
        bias: Tensor,
        target_logits: Tensor,
        target_columns: Tensor,
    ) -> Tensor:
        ctx.gradients = list(map(torch.zeros_like, (states, weights, bias, target_logits)))
        d_states, d_weights, d_bias, d_targets = ctx.gradients
        loss, block_size = states.new_zeros(()), _BLOCK_LOGITS // len(weights) + 1
        for start in range(0, len(states), block_size):
            rows = slice(start, start + block_size)
            block, columns = states[rows], target_columns[rows, None]
            logits = torch.addmm(bias, block, weights.T)
            logits.scatter_(1, columns, target_logits[rows, None])
            probabilities = logits.softmax(1)
            # The maximum probability yields the denominator, and cannot underflow.
            loss += (logits.amax(1) - probabilities.amax(1).log() - target_logits[rows]).sum()
            if any(ctx.needs_input_grad):
                d_targets[rows, None] = probabilities.gather(1, columns) - 1
                torch.mm(probabilities.scatter_(1, columns, 0), weights, out=d_states[rows])
                d_weights.addmm_(probabilities.T, block)
                d_bias += probabilities.sum(0)
        return loss

    @staticmethod
    def backward(ctx: Any, d_loss: Tensor) -> tuple[Tensor | None, ...]:
        return *(gradient * d_loss for gradient in ctx.gradients), None
