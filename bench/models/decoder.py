"""From the states of a stack's hidden layers to class scores."""

import torch
from torch import Tensor, nn

from bench.models.dense import MLP
from bench.models.graph import Graph
from bench.models.joins import Concatenation
from bench.models.network import Design


class Decoder(nn.Module):
    """Join the layers, pool each graph's nodes, and classify. `rates` are those of the head's maps."""

    def __init__(self, design: Design, rates: list[float]) -> None:
        super().__init__()
        joins = design.parts("join") or [Concatenation] * (design.settings.get("readout_layers") == "all")
        self.join = joins[0](design) if joins else None
        self.readout = design.settings.get("readout")
        self.head = head(design, design["hidden"] * (self.join.count if self.join else 1), rates)

    def forward(self, states: list[Tensor], graph: Graph) -> Tensor:
        states = self.join(states) if self.join else states[-1:]
        if self.readout:
            states = [graph.pool(state, self.readout) for state in states]
        return self.head(torch.cat(states, 1) if len(states) > 1 else states[0])


def head_layers(design: Design) -> int:
    return 2 if design.settings.get("head") == "mlp" else 1


def head(design: Design, inputs: int, rates: list[float]) -> MLP:
    widths = [inputs, *[design["hidden"]] * (len(rates) - 1), design.out_channels]
    return MLP(widths, rates, design.settings.get("init", "glorot"))
