"""TOML and options in, frozen runs out."""

from bench.suite.explaining import explained
from bench.suite.loading import load, shipped
from bench.suite.runs import PROTOCOL, Curve, Run, Suite

__all__ = ["PROTOCOL", "Curve", "Run", "Suite", "explained", "load", "shipped"]
