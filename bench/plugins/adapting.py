"""Users' classes, which follow PyG's conventions, as our networks and convolutions."""

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from bench.models.convolutions import Convolution
from bench.models.dense import Features, dense
from bench.models.graph import Graph
from bench.models.network import Design, Network
from bench.models.stack import Stack


def parameters_of(function: Callable[..., Any]) -> set[str]:
    return set(inspect.signature(function).parameters)


def is_convolution(cls: type) -> bool:
    """A single layer is built with two widths, a whole model also with a hidden width and a depth."""
    return not parameters_of(cls) & {"hidden_channels", "num_layers"}


def adapted(cls: type, design: Design) -> Network:
    if is_convolution(cls):
        return Stack(design, type("UserConvolution", (_UserConvolution,), {"cls": cls}))
    return UserNetwork(design, cls)


class _Caller:
    """Calls a module as `module(x, edge_index)`, with what else of the graph its `forward` takes."""

    def __init__(self, module: nn.Module) -> None:
        self.takes = parameters_of(module.forward)

    def __call__(self, module: nn.Module, x: Features, graph: Graph) -> Tensor:
        edge_index, edge_weight = graph.edge_list
        extras = {"edge_weight": edge_weight}
        if graph.members is not None:
            extras["batch"] = graph.batch
        wants_features = "edge_attr" in self.takes and getattr(module, "edge_dim", True) is not None
        if wants_features and graph.edge_features is not None:
            extras["edge_attr"] = graph.edge_features[graph.neighbours.values != 0]
        return module(dense(x), edge_index, **{name: extras[name] for name in self.takes & extras.keys()})


class _UserConvolution(Convolution):
    cls: type

    def __init__(self, inputs: int, outputs: int, design: Design, final: bool = False) -> None:
        nn.Module.__init__(self)
        self.module = self.cls(in_channels=inputs, out_channels=outputs, **design["arguments"])
        self.call, self.final = _Caller(self.module), final

    def forward(self, x: Features, graph: Graph) -> Tensor:
        out = self.call(self.module, x, graph)
        return out if self.final else out.clone()  # the user's layer, or its gradient, may still need it


class UserNetwork(Network):
    """A whole model. Its states are read from its own `probe`, or else from its message-passing layers."""

    def __init__(self, design: Design, cls: type) -> None:
        from torch_geometric.nn import MessagePassing  # slow to import, and only needed here

        super().__init__(design)
        arguments = {
            "in_channels": design.in_channels,
            "hidden_channels": design["hidden"],
            "out_channels": design.out_channels,
            "num_layers": design.depth,
        }
        if "dropout" in parameters_of(cls):
            arguments["dropout"] = design["dropout"]
        self.module = cls(**arguments, **design["arguments"])
        self.call = _Caller(self.module)
        parts = list(self.module.modules())
        poolings = [part for part in parts if type(part).__module__.startswith("torch_geometric.nn.pool")]
        scorers = {inner for pooling in poolings for inner in pooling.modules()}  # as SAGPooling's: no layers
        self.layers = [part for part in parts if isinstance(part, MessagePassing) and part not in scorers]
        own_probe = getattr(self.module, "probe", None)
        for source in [own_probe] if isinstance(own_probe, nn.Module) else self.layers:
            source.register_forward_hook(self._pass_on)
        for part in parts:
            if next(part.parameters(recurse=False), None) is not None:
                part.register_forward_pre_hook(self._note_weights)

    def forward(self, x: Features, graph: Graph) -> Tensor:
        graph = self.perturbed(graph)
        out = self.call(self.module, x, graph)
        # For a set of graphs, PyG's own models still score the nodes.
        self.pools_itself = graph.members is None or not torch.is_tensor(out) or len(out) != len(graph.batch)
        return out if self.pools_itself else graph.pool(out, self.design["readout"])

    def weights_by_layer(self) -> dict[int, nn.Module]:
        return dict(enumerate(self.layers, 1)) if len(self.layers) == self.design.depth else {}

    def _pass_on(self, _module: nn.Module, _inputs: Any, state: Any) -> None:
        """A state of the classes' width is their scores, unless more weights act after it."""
        self.ends_in_scores = torch.is_tensor(state) and state.shape[-1:] == (self.design.out_channels,)
        self.probe(state)

    def _note_weights(self, _module: nn.Module, _inputs: Any) -> None:
        self.ends_in_scores = False
