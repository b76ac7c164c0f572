"""From the states of a stack's hidden layers to class scores."""

import torch
from torch import Tensor, nn

from bench.models.dense import MLP
from bench.models.graph import Graph
from bench.models.joins import Concatenation
from bench.models.network import Design


class Decoder(nn.Module):
    """Reads the last layer, or what its `join` makes of all. It pools each graph's nodes, and classifies.

    `rates` are those on the input of the head's maps.
    """

    def __init__(self, design: Design, rates: list[float]) -> None:
        super().__init__()
        joins = design.parts("join") or [Concatenation] * (design.settings.get("readout_layers") == "all")
        self.join = joins[0](design) if joins else None
        self.readout = design.settings.get("readout")
        # It takes the steps that come before a block's convolution, as one more block would.
        before, norm = design.name.layout.before, design.norm()
        self.norm = norm(design["hidden"], design) if norm and "norm" in before else None
        rates = [rates[0] * ("dropout" in before), *rates[1:]]
        self.head = head(design, design["hidden"] * (self.join.count if self.join else 1), rates)

    def forward(self, states: list[Tensor], graph: Graph) -> Tensor:
        if self.norm:
            states = [self.norm(state, graph) for state in states]
        if self.readout:
            states = [graph.pool(state, self.readout) for state in states]
        return self.head(torch.cat(states, 1) if len(states) > 1 else states[0])


def head_layers(design: Design) -> int:
    return 2 if design.settings.get("head") == "mlp" else 1


def head(design: Design, inputs: int, rates: list[float]) -> MLP:
    widths = [inputs, *[design["hidden"]] * (len(rates) - 1), design.out_channels]
    return MLP(widths, rates, design.init)
