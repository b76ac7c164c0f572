"""Data sets, their splits and their diffused graphs, as NumPy and SciPy arrays."""

from bench.data.dataset import Dataset, from_arrays
from bench.data.diffusion import diffuse
from bench.data.features import scaled_features
from bench.data.loading import load
from bench.data.own import Tables
from bench.data.splits import Split, split

__all__ = ["Dataset", "Split", "Tables", "diffuse", "from_arrays", "load", "scaled_features", "split"]
