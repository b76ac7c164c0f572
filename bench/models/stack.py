"""The one stack of blocks, which gives any convolution its depth, remedies and readout."""

from itertools import pairwise
from typing import Any

from torch import Tensor, nn

from bench.models.block import Block
from bench.models.convolutions import Convolution
from bench.models.decoder import Decoder, head_layers
from bench.models.graph import Graph
from bench.models.network import Design, Network


class Stack(Network):
    """Encoder → blocks → decoder.

    The first block serves as the encoder, by reading the features. The last serves as the decoder, unless
    the layers are joined or the nodes pooled.
    """

    def __init__(self, design: Design, convolution: type[Convolution]) -> None:
        super().__init__(design)
        depth, hidden = design.depth, design["hidden"]
        self.ends_in_scores = design.name.ends_in_scores(design.task)
        rates = design.dropout_rates(depth + (0 if self.ends_in_scores else head_layers(design)))
        widths = [design.in_channels, *[hidden] * (depth - 1)]
        widths.append(design.out_channels if self.ends_in_scores else hidden)
        blocks = [
            Block(inputs, outputs, design, convolution, rates[i], self.ends_in_scores and i == depth - 1)
            for i, (inputs, outputs) in enumerate(pairwise(widths))
        ]
        self.blocks = nn.ModuleList(blocks)
        self.decoder = None if self.ends_in_scores else Decoder(design, rates[depth:])
        self.keeps_states = self.decoder is not None and self.decoder.join is not None
        if not self.keeps_states:
            for block, following in pairwise(blocks):
                block.take_dropout_of(following)

    def forward(self, x: Any, graph: Graph) -> Tensor:
        graph, states = self.perturbed(graph), list[Tensor]()
        for block in self.blocks:
            x = self.probe(block(x, graph, states[0] if states else None))
            if self.keeps_states or not states:
                states.append(x)
        return x if self.decoder is None else self.decoder(states if self.keeps_states else [x], graph)

    def weights_by_layer(self) -> dict[int, nn.Module]:
        return {layer: block.get_submodule("convolution") for layer, block in enumerate(self.blocks, 1)}
