"""Controls that take depth apart: a deep stack has many weight layers, and many propagation steps.

Each is built as `Name(design)`. It says how many blocks the stack makes, and then arranges them.
"""

from typing import Any

from torch import Tensor, nn

from bench.models.block import Block
from bench.models.graph import Graph
from bench.models.network import Design


class Control:
    """None at all."""

    def __init__(self, design: Design) -> None:
        self.depth = self.blocks = design.depth

    def arranged(self, blocks: list[Block]) -> list[nn.Module]:
        return [*blocks]


class WeightsOnly(Control):
    """All weight layers stay, but only the first and the last see edges."""

    def arranged(self, blocks: list[Block]) -> list[nn.Module]:
        for block in blocks[1:-1]:
            block.sees_edges = False
        return [*blocks]


class PropagationOnly(Control):
    """All steps stay, but only the first and the last have weights."""

    def __init__(self, design: Design) -> None:
        self.depth, self.blocks = design.depth, min(design.depth, 2)

    def arranged(self, blocks: list[Block]) -> list[nn.Module]:
        first, *last = blocks
        return [first, *(_Step(first.convolution.aggregation) for _ in range(self.depth - 2)), *last]


class _Step(nn.Module):
    def __init__(self, aggregation: str) -> None:
        super().__init__()
        self.aggregation = aggregation

    def forward(self, x: Tensor, graph: Graph, first: Any) -> Tensor:
        return getattr(graph, self.aggregation).times(x)
