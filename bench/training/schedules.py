"""Schedules of the learning rate.

Each is built as `Name(settings, device)`, holds the rate as `lr`, and is told each epoch's validation score.
"""

import torch
from torch import Tensor

from bench.catalogue.settings import Settings


class Constant:
    def __init__(self, settings: Settings, device: str) -> None:
        self.lr = settings["lr"]

    def after_epoch(self, score: Tensor) -> None:
        pass


class Plateau(Constant):
    """Halve the rate whenever the score has not risen for more than `plateau_epochs` epochs."""

    def __init__(self, settings: Settings, device: str) -> None:
        self.patience = settings["plateau_epochs"]
        self.lr, self.flat = torch.tensor(settings["lr"], device=device), torch.tensor(0, device=device)
        self.best = torch.tensor(-1, dtype=torch.float64, device=device)

    def after_epoch(self, score: Tensor) -> None:
        flat = (self.flat + 1) * (score <= self.best)
        self.best, halved = self.best.maximum(score), flat > self.patience
        self.lr, self.flat = self.lr / (1 + halved), flat * ~halved
