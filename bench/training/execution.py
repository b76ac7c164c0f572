"""A run from start to end."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

import torch
from torch import Tensor

from bench.measures import Meter, sample_embedding, take
from bench.models.building import build
from bench.models.network import Network
from bench.plugins.adapting import adapted
from bench.suite import Run
from bench.training.inputs import Inputs, Outcome, Row
from bench.training.isolation import isolated
from bench.training.loop import Trainer
from bench.training.observing import forward_with, last_epoch, observe
from bench.training.scoring import constant_scores, score, score_journey
from bench.training.stopwatch import Stopwatch
from bench.training.tasks import Task, task_for
from bench.training.tracing import influence_on
from bench.versions import versions


@dataclass(frozen=True)
class Fitted:
    """The model at its reported epoch, each layer's node states, and the run's results."""

    model: Network
    embeddings: list[Tensor]
    row: Row


def execute(
    run: Run,
    inputs: Inputs,
    device: str = "cpu",
    *,
    traced: bool = False,
    on_progress: Callable[[], None] = lambda: None,
) -> Outcome:
    """A `traced` run also gets its reach. `on_progress` is called after each step of the work."""
    with prepared(run, inputs, device) as (model, task):
        task.report_progress = on_progress
        return _train_and_measure(run, model, task, traced)


def fit(run: Run, inputs: Inputs, device: str = "cpu") -> Fitted:
    embeddings: list[Tensor] = []

    def keep(state: Tensor, role: str) -> None:
        if role != "joined":
            embeddings.append(state.clone())

    with prepared(run, inputs, device) as (model, task):
        outcome = _train_and_measure(run, model, task, traced=True)
        with torch.no_grad():
            forward_with(keep, model.eval(), task)
        return Fitted(model, embeddings, outcome.row)


@contextmanager
def prepared(run: Run, inputs: Inputs, device: str) -> Iterator[tuple[Network, Task]]:
    """The untrained model and its task, under the run's seed."""
    # The class is imported outside the seeded block: its module may draw numbers, but only the first time.
    plugin = inputs.plugin.imported() if inputs.plugin else nullcontext()
    with isolated(run.seed, device), plugin as user_class, isolated(run.seed, device):
        task = task_for(run, inputs, device)
        model = build(task.design) if user_class is None else adapted(user_class, task.design)
        yield model.to(device), task


def _train_and_measure(run: Run, model: Network, task: Task, traced: bool) -> Outcome:
    dataset, meter = task.dataset, Meter(task.dataset, task.split, task.metric)
    initial = observe(model, task, meter)
    layers, embedding = initial.layers, []
    trainer = Trainer(model, task)
    with Stopwatch(time.process_time) as training:  # the wall clock would count what else the machine does
        trainer.train()
    ending = {} if trainer.diverged else last_epoch(model, task, layers)
    trainer.restore_best()
    best_epoch = int(trainer.best[2])
    if best_epoch:
        trained = observe(model, task, meter, initial)
        scores, layers = trained.scores, layers + trained.layers
        if run.seed == 0 and run.depth.bit_count() == 1 and trained.last_hidden is not None:
            embedding = sample_embedding(trained.last_hidden, dataset)
    else:
        scores = constant_scores(dataset.labels, task.split, len(dataset.classes))
    measured, (journey, hops) = take(scores=scores), score_journey(scores, dataset, task.split)
    if traced and best_epoch and run.task == "node":
        measured |= take(influence=(influence := influence_on(model, task)))
        for hop, share in enumerate(influence.by_hop.tolist()):
            hops.setdefault(hop, {})["influence"] = share
    row = {
        "status": "diverged" if trainer.diverged else "ok",
        **score(scores, dataset, task.split, task.metric.metric),
        **journey,
        **measured,
        **ending,
        "best_epoch": best_epoch,
        "epochs_run": int(trainer.epochs_run),
        "parameters": sum(parameter.numel() for parameter in model.parameters()),
        "seconds": round(training.seconds, 3),
        "device": task.device,
        "split_hash": task.split.digest,
        **{f"{library.replace('-', '_')}_version": version for library, version in versions().items()},
    }
    return Outcome(row, layers, embedding, [{"hop": hop, **hops[hop]} for hop in sorted(hops)])
