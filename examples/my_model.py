"""Two ways to bring your own code: a whole model, or one convolution for our stack.

python -m bench.depth --models gcn,my_model.py:Net,my_model.py:MaxConv+residual --depths 2,4 --seeds 2
"""

import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.nn import GCNConv, MessagePassing


class Net(nn.Module):
    def __init__(
        self, in_channels: int, hidden_channels: int, out_channels: int, num_layers: int, dropout: float
    ):
        super().__init__()
        self.stem, self.head = (
            nn.Linear(in_channels, hidden_channels),
            nn.Linear(hidden_channels, out_channels),
        )
        self.convs = nn.ModuleList(GCNConv(hidden_channels, hidden_channels) for _ in range(num_layers))
        self.dropout = dropout
        self.probe = nn.Identity()  # what passes through it is measured

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        x = self.stem(x)
        for conv in self.convs:
            x = self.probe(
                x + F.gelu(conv(F.dropout(x, self.dropout, self.training), edge_index, edge_weight))
            )
        return self.head(x)


class MaxConv(MessagePassing):
    def __init__(self, in_channels: int, out_channels: int, root_share: float = 0.5):
        super().__init__(aggr="max")
        self.linear, self.root_share = nn.Linear(in_channels, out_channels), root_share

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        x = self.linear(x)
        return self.root_share * x + (1 - self.root_share) * self.propagate(edge_index, x=x)
