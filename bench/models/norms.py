"""The norms that a stacked layer can have. Each is built with a width and called as `norm(x, graph)`."""

from torch import Tensor, nn

from bench import ops
from bench.models.graph import Graph


class PairNorm(nn.Module):
    """Centre the columns, then make the mean squared row norm 1, in each graph (Zhao and Akoglu 2020)."""

    def __init__(self, width: int) -> None:
        super().__init__()

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        if graph.members is None:
            return ops.pair_normalise(x)
        x = x - graph.pool(x, "mean").index_select(0, graph.batch)
        spread = graph.pool(x.square().sum(1, keepdim=True), "mean")
        return x * (spread + ops.EPSILON).rsqrt().index_select(0, graph.batch)


class BatchNorm(nn.BatchNorm1d):
    def forward(self, x: Tensor, graph: Graph) -> Tensor:  # type: ignore[override]
        return super().forward(x)


class LayerNorm(nn.LayerNorm):
    def forward(self, x: Tensor, graph: Graph) -> Tensor:  # type: ignore[override]
        return super().forward(x)


NORMS = {"pairnorm": PairNorm, "batchnorm": BatchNorm, "layernorm": LayerNorm}
