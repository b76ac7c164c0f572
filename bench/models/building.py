"""From a catalogue entry to a network."""

from bench.models.convolutions import Convolution
from bench.models.network import Design, Network, resolve
from bench.models.stack import Stack


def build(design: Design) -> Network:
    target = resolve(design.name.entry.target)
    return Stack(design, target) if issubclass(target, Convolution) else target(design)
