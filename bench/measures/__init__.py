"""Measures of over-smoothing: pure functions of embeddings and graphs, given as arrays or tensors."""

from bench.measures import wl
from bench.measures.facts import describe
from bench.measures.influence import reach
from bench.measures.meter import Meter, take
from bench.measures.picture import sample_embedding
from bench.measures.separation import class_separation, probe_acc
from bench.measures.smoothness import (
    dead_units,
    dirichlet,
    dirichlet_normalised,
    effective_rank,
    mad,
    norm,
    numerical_rank,
    rayleigh,
    subspace_distance,
)

__all__ = [
    "Meter",
    "class_separation",
    "dead_units",
    "describe",
    "dirichlet",
    "dirichlet_normalised",
    "effective_rank",
    "mad",
    "norm",
    "numerical_rank",
    "probe_acc",
    "rayleigh",
    "reach",
    "sample_embedding",
    "subspace_distance",
    "take",
    "wl",
]
