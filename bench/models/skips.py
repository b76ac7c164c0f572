"""The skip connections of a block.

Each is built as `Name(inputs, outputs, design)` with the block's widths, and called as
`skip(x, previous, first)`. `previous` is the block's input, and `first` the first hidden state: None while
the block is still making it.
"""

import torch
from torch import Tensor, nn

from bench.models.dense import Features, Linear
from bench.models.network import Design


class Skip(nn.Module):
    def __init__(self, inputs: int, outputs: int, design: Design) -> None:
        super().__init__()
        self.design = design


class Residual(Skip):
    """x + H (He et al. 2016)."""

    def forward(self, x: Tensor, previous: Tensor, first: Tensor | None) -> Tensor:
        return x if first is None else x + previous


class Learned(Skip):
    """x + H W + b, in the first block too (Luo et al. 2024)."""

    def __init__(self, inputs: int, outputs: int, design: Design) -> None:
        super().__init__(inputs, outputs, design)
        self.linear = Linear(inputs, outputs, "torch")

    def forward(self, x: Tensor, previous: Features, first: Tensor | None) -> Tensor:
        return self.linear(previous).add_(x)


class Initial(Skip):
    """(1 − α) x + α H₁ (Chen et al. 2020)."""

    def forward(self, x: Tensor, previous: Tensor, first: Tensor | None) -> Tensor:
        return x if first is None else torch.lerp(x, first, self.design["teleport"])
