"""The one training loop: epochs, patience and the choice of the reported epoch."""

import pkgutil
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from bench.catalogue.settings import SCHEDULES
from bench.models.network import Network
from bench.training import optimiser
from bench.training.tasks import Task

# Whether an epoch's validation score and loss beat the best epoch's.
RULES: dict[str, Callable[[Tensor, Tensor, Tensor, Tensor], Tensor | bool]] = {
    "val_acc": lambda score, loss, most, least: (score > most) | ((score == most) & (loss < least)),
    "val_acc_latest": lambda score, loss, most, least: score >= most,
    "val_loss": lambda score, loss, most, least: loss < least,
    "last": lambda score, loss, most, least: True,
}
GPU_POLL = 50  # epochs between asking a GPU whether to stop


class Trainer:
    """Trains a model and remembers its best epoch.

    The bookkeeping is in tensors on the model's device, so an epoch never waits for a GPU. Once the
    run has stopped, further epochs change none of it.
    """

    def __init__(self, model: Network, task: Task) -> None:
        self.model, self.task, self.settings = model, task, task.design.settings
        self.groups = optimiser.groups(model, self.settings)
        schedule = pkgutil.resolve_name(f"bench.training.{SCHEDULES[self.settings['schedule']]}")
        self.schedule = schedule(self.settings, task.device)
        self.state = [group.vector for group in self.groups]
        self.state += [
            buffer for buffer in model.buffers() if buffer.is_floating_point() and not buffer.is_sparse
        ]
        self.saved = self._flat_state().repeat(2, 1)  # row 1 is the best epoch's; row 0 takes the others
        self.best = torch.tensor([-1, torch.inf, 0], device=task.device).double()  # score, loss, epoch
        self.epochs_run = torch.tensor(0, device=task.device)
        self.running, self.diverged = (torch.tensor(flag, device=task.device) for flag in (True, False))

    def train(self) -> None:
        for epoch in range(1, self.settings["epochs"] + 1):
            self.epoch()
            if (self.running.is_cpu or epoch % GPU_POLL == 0) and not self.running:
                break

    def restore_best(self) -> None:
        for part, best in zip(
            self.state, self.saved[1].split([part.numel() for part in self.state]), strict=True
        ):
            part.copy_(best.view_as(part))

    def epoch(self) -> None:
        """One pass over the training set, and one evaluation."""
        self.model.train()
        total: Tensor | float = 0.0
        for batch in self.task.training_batches():
            loss = F.cross_entropy(batch.scores(self.model), batch.labels) + self.model.penalty
            loss.backward()
            for group in self.groups:
                group.step(self.schedule.lr)
            total = total + loss.detach()
            self.task.report_progress()
        self.model.eval()
        with torch.no_grad():
            scores, labels = self.task.validation.scores(self.model), self.task.validation.labels
            score = self.task.metric(scores, labels).nan_to_num()  # where it is undefined, every epoch ties
            self._record(total, score, F.cross_entropy(scores, labels))
            self.schedule.after_epoch(score)

    def _record(self, train_loss: Tensor | float, score: Tensor, loss: Tensor) -> None:
        self.epochs_run += self.running
        self.diverged |= self.running & ~(train_loss + loss).isfinite()
        self.running &= ~self.diverged
        better = self.running & RULES[self.settings["select"]](score, loss, self.best[0], self.best[1])
        self.best = torch.stack([score, loss, self.epochs_run]).where(better, self.best)
        self.saved.index_copy_(0, better.long().view(1), self._flat_state())
        if self.settings["patience"]:
            self.running &= self.epochs_run - self.best[2] < self.settings["patience"]
        if self.settings["stop_at"] is not None:
            self.running &= score < self.settings["stop_at"]

    def _flat_state(self) -> Tensor:
        return torch.cat([part.reshape(-1) for part in self.state])[None]
