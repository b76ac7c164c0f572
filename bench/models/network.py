"""What every model is given, and what training asks of it."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor, nn

from bench.catalogue.names import ModelName
from bench.catalogue.parts import PARTS
from bench.catalogue.settings import INIT, OWN_INIT, Settings
from bench.models.graph import Graph


@dataclass(frozen=True)
class Design:
    """The name, sizes and settings of one model. `design["hidden"]` reads a setting."""

    name: ModelName
    task: str
    in_channels: int
    out_channels: int
    depth: int
    settings: Settings
    edge_channels: int = 0
    own_parts: Mapping[str, list[Any]] = field(default_factory=dict)  # a user's, by slot, in the form of ours

    def __getitem__(self, setting: str) -> Any:
        return self.settings[setting]

    @property
    def init(self) -> str:
        """Of our own maps, also beside a user's convolution that keeps the weights it has made."""
        return INIT.default if self["init"] == OWN_INIT else self["init"]

    def parts(self, slot: str) -> list[Any]:
        """The classes that the model's remedies put into this slot."""
        ours = [resolve(part.target) for part in self.name.parts if part.slot == slot]
        return ours + self.own_parts.get(slot, [])

    def norm(self) -> Any:
        """The class in the norm's slot, or None."""
        usual = self.name.layout.norm
        return next(iter(self.parts("norm")), resolve(PARTS[usual].target) if usual else None)

    def dropout_rates(self, layers: int) -> list[float]:
        """The rate on the input of each of so many weight layers."""
        every = range(layers)
        chosen = {"all": every, "hidden": every[1:], "ends": (0, layers - 1), "last": (layers - 1,)}
        return [self["dropout"] if layer in chosen[self["dropout_layers"]] else 0.0 for layer in every]


class Network(nn.Module):
    """`forward(x, graph)` gives class scores: an encoder, then the layers, then a decoder.

    It passes each layer's node states through `probe`.
    """

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.design = design
        self.perturbations = [
            part(design) for part in design.parts("perturbation") + design.parts("messages")
        ]
        self.listener: Callable[[Tensor, str], object] | None = None
        self.penalty: Tensor | float = 0.0  # the last forward pass's own term of the loss
        self.ends_in_scores = False  # whether the last layer gives the class scores, and is no hidden one
        self.learns_states = True  # whether training changes its layers' states

    def probe(self, states: Tensor, role: str = "hidden") -> Tensor:
        """The role is "joined" for what a decoder has made of all layers."""
        if self.listener is not None:
            self.listener(states, role)
        return states

    def trains_as_it_evaluates(self) -> bool:
        """Whether both modes give the same scores: nothing is random, no batch statistics, no user's code."""
        settings = self.design.settings
        drops = any(rate for name, rate in settings.items() if name.endswith("dropout"))
        return not (drops or self.perturbations or [*self.buffers()] or self.design.name.references(settings))

    def perturbed(self, graph: Graph) -> Graph:
        """The graph of this pass."""
        for perturb in self.perturbations if self.training else ():
            graph = perturb(graph)
        return graph

    def weights_by_layer(self) -> dict[int, nn.Module]:
        """The weights behind the layers that have any, counted from 1."""
        raise NotImplementedError

    def first_layer(self) -> nn.Module:
        """What `first_weight_decay` applies to."""
        return self.weights_by_layer()[1]

    def undecayed(self) -> list[nn.Parameter]:
        """The parameters that get no weight decay."""
        return []


def matrices_of(module: nn.Module) -> list[nn.Parameter]:
    return [weight for weight in module.parameters() if not nn.parameter.is_lazy(weight) and weight.ndim == 2]


def resolve(target: str) -> Any:
    return pkgutil.resolve_name(f"bench.models.{target}")
