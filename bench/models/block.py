"""One layer of a stack: a convolution, and what the model's name puts into the slots around it."""

from typing import Any

from torch import Tensor, nn

from bench import ops
from bench.models.convolutions import Convolution
from bench.models.dense import dense
from bench.models.graph import Graph
from bench.models.network import Design


class Block(nn.Module):
    """Takes the steps of `order`: any of dropout, convolution, norm, activation and skip.

    A `final` block gives class scores, so it takes only the steps up to its convolution, less the skip.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        design: Design,
        convolution: type[Convolution],
        rate: float,
        final: bool,
    ) -> None:
        super().__init__()
        order, norms, skips = design.name.order, design.parts("norm"), design.parts("skip")
        before = order[: order.index("convolution")]
        empty = {"norm": not norms, "skip": final or not skips}
        self.order = [step for step in ((*before, "convolution") if final else order) if not empty.get(step)]
        self.convolution = convolution(inputs, outputs, design, final)
        if "norm" in self.order:
            self.norm = norms[0](inputs if "norm" in before else outputs, design)
        # The skip that is named first is the outermost.
        self.skips = nn.ModuleList(skip(inputs, outputs, design) for skip in skips[::-1] if not final)
        self.rate, self.activation, self.rate_after = rate, design["activation"], 0.0

    def take_dropout_of(self, following: "Block") -> None:
        """Drop out for the next block in the activation's pass, if nothing comes between the two."""
        if self.order[-1] == "activation" and following.order[0] == "dropout" and not following.skips:
            self.rate_after, following.order = following.rate, following.order[1:]

    def forward(self, x: Any, graph: Graph, first: Tensor | None) -> Tensor:
        previous = x
        for step in self.order:
            if step == "convolution":
                x = self.convolution(x, graph)
            elif step == "activation":  # it overwrites its input
                x = x if x is not previous else dense(x).clone()
                x = ops.activate(x, self.activation, self.rate_after * self.training)
            elif step == "dropout":
                x = ops.dropout(x, self.rate * self.training)
            elif step == "norm":
                x = self.norm(dense(x), graph)
            else:
                for skip in self.skips:
                    x = skip(x, previous, first)
        return x
