"""PairNorm's arithmetic, with a gradient that takes a third of the passes that autograd would."""

from typing import Any

import torch
from torch import Tensor

EPSILON = 1e-5  # PyG's


def pair_normalise(x: Tensor) -> Tensor:
    """C / √(ε + mean squared row norm of C), where C is x with its columns centred."""
    return _PairNormalise.apply(x)


class _PairNormalise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        out = x - x.mean(0)
        scale = (_inner(out, out) / len(x) + EPSILON).rsqrt()
        ctx.save_for_backward(out.mul_(scale), scale)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        out, scale = ctx.saved_tensors
        return (grad - grad.mean(0)).addcmul_(out, _inner(grad, out) / -len(out)).mul_(scale)


def _inner(a: Tensor, b: Tensor) -> Tensor:
    return a.reshape(-1) @ b.reshape(-1)
