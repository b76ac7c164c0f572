"""From a catalogue entry or a user's class to a network."""

import pkgutil

from bench.catalogue.models import ModelName
from bench.models.adapters import adapted
from bench.models.convolutions import Convolution
from bench.models.network import Design, Network
from bench.models.stack import Stack


def build(name: ModelName, design: Design, user_class: type | None = None) -> Network:
    if user_class is not None:
        return adapted(user_class, design)
    target = pkgutil.resolve_name(f"bench.models.{name.entry.target}")
    return Stack(design, target) if issubclass(target, Convolution) else target(design)
