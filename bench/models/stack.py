"""The one stack of layers, which gives any convolution its depth, remedies and readout."""

from typing import Any

import torch
from torch import Tensor, nn

from bench import ops
from bench.models.convolutions import Convolution
from bench.models.graph import Graph
from bench.models.network import Design, Network, classifier
from bench.models.norms import NORMS


class Stack(Network):
    """A hidden layer is dropout → convolution → norm → activation → skip → probe.

    The last convolution gives the class scores. With jumping knowledge (Xu et al. 2018) or a readout,
    it is a hidden layer too, and a head follows.
    """

    def __init__(self, design: Design, convolution: type[Convolution]) -> None:
        super().__init__(design)
        depth, hidden = design.depth, design["hidden"]
        self.readout = design.settings.get("readout")
        self.join = design.settings.get(
            "jk", "cat" if design.settings.get("readout_layers") == "all" else None
        )
        self.skips = {"residual", "initial"}.intersection(design.remedies)
        self.activation = convolution.activation
        self.hidden_layers = depth if self.join or self.readout else depth - 1

        widths = [design.in_channels, *[hidden] * self.hidden_layers, design.out_channels]
        self.convs = nn.ModuleList(
            convolution(widths[i], widths[i + 1], design, final=i == self.hidden_layers) for i in range(depth)
        )
        norm = next((NORMS[remedy] for remedy in design.remedies if remedy in NORMS), None)
        self.norms = nn.ModuleList(norm(hidden) for _ in range(self.hidden_layers)) if norm else None
        if self.hidden_layers == depth:
            self.rates, self.head = classifier(design, hidden * (depth if self.join == "cat" else 1), depth)
        else:
            self.rates = design.dropout_rates(depth)

    def forward(self, x: Any, graph: Graph) -> Tensor:
        graph = self.thinned(graph)
        rates = [*self.rates, 0.0] if self.training else [0.0] * (self.design.depth + 1)
        x = ops.dropout(x, rates[0])
        states: list[Tensor] = []
        for layer, conv in enumerate(self.convs):
            x = conv(x, graph)
            if layer == self.hidden_layers:
                return self.probe(x)
            if self.norms:
                x = self.norms[layer](x, graph)
            if self.skips or self.join:
                states.append(self.probe(self._skip(ops.activate(x, self.activation), states)))
                x = ops.dropout(states[-1], rates[layer + 1])
            else:  # only the next layer reads this state, so its dropout shares the activation's pass
                x = self.probe(ops.activate(x, self.activation, rates[layer + 1]))
        return self.head(self._summary(states if self.join else [x], graph))

    def weights_by_layer(self) -> dict[int, nn.Module]:
        return dict(enumerate(self.convs, 1))

    def _skip(self, x: Tensor, earlier: list[Tensor]) -> Tensor:
        if earlier and "initial" in self.skips:
            x = torch.lerp(x, earlier[0], self.design["teleport"])
        if earlier and "residual" in self.skips:
            x = x + earlier[-1]
        return x

    def _summary(self, states: list[Tensor], graph: Graph) -> Tensor:
        if self.join == "max":
            states = [ops.maximum(states)]
        if self.readout:
            states = [graph.pool(state, self.readout) for state in states]
        return torch.cat(states, 1) if len(states) > 1 else states[0]
