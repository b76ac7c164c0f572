"""Models whose propagation steps have no weight matrix. Their encoder, a two-layer MLP, gives Z."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from bench import ops
from bench.models.dense import MLP, Features, Linear, dense
from bench.models.graph import Graph
from bench.models.network import Design, Network


class _PredictThenPropagate(Network):
    def __init__(self, design: Design) -> None:
        super().__init__(design)
        widths = [design.in_channels, design["hidden"], design.out_channels]
        self.encoder = MLP(widths, design.dropout_rates(2), design["init"], design["activation"])

    def first_layer(self) -> nn.Module:
        return self.encoder.maps[0]

    def weights_by_layer(self) -> dict[int, nn.Module]:
        return {1: self.encoder}

    def powers(self, z: Tensor, graph: Graph) -> Iterator[Tensor]:
        """P Z, P² Z, ..."""
        step = self.perturbed(graph).symmetric
        for _ in range(self.design.depth):
            z = step.times(z)
            yield z


class APPNP(_PredictThenPropagate):
    """H ← (1 − α) P H + α Z, from H = Z (Gasteiger et al. 2019)."""

    def forward(self, x: Features, graph: Graph) -> Tensor:
        alpha, step, h = self.design["teleport"], self.perturbed(graph).symmetric, self.encoder(x)
        step, restart = step.with_values((1 - alpha) * step.values), alpha * h
        for _ in range(self.design.depth):
            h = self.probe(step.times(h, restart))
        return h


class GPRGNN(_PredictThenPropagate):
    """Σ_k γ_k P^k Z, with γ learned from PageRank's weights (Chien et al. 2021). A layer is a partial sum."""

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        alpha, depth = design["teleport"], design.depth
        self.gamma = nn.Parameter(
            torch.tensor([alpha * (1 - alpha) ** k for k in range(depth)] + [(1 - alpha) ** depth])
        )

    def forward(self, x: Features, graph: Graph) -> Tensor:
        z = ops.dropout(self.encoder(x), self.design["score_dropout"] * self.training)
        first, *later = self.gamma.unbind()
        total = first * z
        for gamma, h in zip(later, self.powers(z, graph), strict=True):
            total = self.probe(torch.addcmul(total, gamma, h))
        return total

    def undecayed(self) -> list[nn.Parameter]:
        return [self.gamma]


class DAGNN(_PredictThenPropagate):
    """Σ_k s_k ⊙ P^k Z, with s_k = sigmoid(P^k Z w + b) (Liu et al. 2020). A layer is a partial sum."""

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        self.gate = Linear(design.out_channels, 1, design["init"])

    def forward(self, x: Features, graph: Graph) -> Tensor:
        z = self.encoder(x)
        total = self.gate(z).sigmoid() * z
        for h in self.powers(z, graph):
            total = self.probe(torch.addcmul(total, self.gate(h).sigmoid(), h))
        return total


class SGC(Network):
    """P^K X W, with dropout after the propagation (Wu et al. 2019)."""

    def __init__(self, design: Design) -> None:
        super().__init__(design)
        self.decoder = Linear(design.in_channels, design.out_channels, design["init"], bias=False)
        self._propagated: tuple[Features, Graph, Tensor] | None = None
        self.learns_states = False

    def forward(self, x: Features, graph: Graph) -> Tensor:
        known = self._propagated
        if known is None or known[0] is not x or known[1] is not graph or self.listener:
            if not (self.training or self.listener):  # with no dropout in between, the narrow scores will do
                return self._steps(self.decoder(x), graph)
            known = self._propagated = x, graph, self._steps(dense(x), graph)
        return self.decoder(ops.dropout(known[2], self.design["dropout"] * self.training))

    def _steps(self, h: Tensor, graph: Graph) -> Tensor:
        for _ in range(self.design.depth):
            h = self.probe(graph.symmetric.times(h))
        return h

    def weights_by_layer(self) -> dict[int, nn.Module]:
        return {self.design.depth: self.decoder}
