"""A quick trial of a user's class, so that a mistake costs seconds and not a sweep."""

from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn

from bench.catalogue.models import BLOCK_SLOTS
from bench.catalogue.names import parse
from bench.errors import InputError
from bench.models.network import Network
from bench.plugins.adapting import UserNetwork, is_convolution, parameters_of
from bench.suite import Run
from bench.training.execution import prepared
from bench.training.inputs import Inputs
from bench.training.isolation import isolated
from bench.training.observing import forward_with
from bench.training.tasks import Task

CONVENTION = (
    "a model is built as Name(in_channels, hidden_channels, out_channels, num_layers), a single convolution "
    "as Name(in_channels, out_channels), and both are called with (x, edge_index)"
)
PROBE_LINES = "add `self.probe = nn.Identity()` to __init__, and `x = self.probe(x)` after each layer"
STACK_SETTINGS = ("dropout_layers", "activation", "first_weight_decay", "readout_layers", "head")


def check(run: Run, inputs: Inputs) -> list[str]:
    """Take one step at depths 1 and 2. Returns what the user should know; raises what she must fix."""
    assert inputs.plugin is not None
    cls = None
    try:
        with isolated(run.seed, "cpu"), inputs.plugin.imported() as cls:
            if not (isinstance(cls, type) and issubclass(cls, nn.Module)):
                raise InputError("it is not a subclass of torch.nn.Module")
        outputs = []
        for depth in (1, 2):
            with prepared(replace(run, depth=depth), inputs, "cpu") as (model, task):
                _require_registered_layers(model)
                _take_step(model, task)
                outputs.append(task.whole.scores(model.eval()))
                notes = _limits(run, cls, model, task)
        if torch.equal(*outputs):
            notes.insert(0, "is the same network at depths 1 and 2: see that it makes num_layers steps")
    except (Exception, SystemExit) as error:
        cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        hint = f"; {CONVENTION}" if isinstance(error, TypeError) and "argument" in cause else ""
        raise InputError(
            f"{run.model}{_place(error, cls, inputs)}: {' '.join(cause.split())}{hint}"
        ) from error
    return [f"{run.model} {note}" for note in notes]


def _require_registered_layers(model: Network) -> None:
    known = set(model.parameters())
    for module in model.modules():
        for name, value in vars(module).items():
            held = (
                value.values()
                if isinstance(value, dict)
                else value
                if isinstance(value, list | tuple)
                else ()
            )
            if any(isinstance(layer, nn.Module) and set(layer.parameters()) - known for layer in held):
                raise InputError(
                    f"the layers in self.{name} would never train: keep them in an nn.ModuleList"
                )


def _take_step(model: Network, task: Task) -> None:
    scores = model.train()(task.whole.x, task.whole.graph)
    graphs = task.whole.graph.members
    shape = [(task.whole.x if graphs is None else graphs).shape[0], task.design.out_channels]
    found = list(scores.shape) if torch.is_tensor(scores) else type(scores).__name__
    if found != shape:
        raise InputError(
            f"at depth {task.design.depth} forward must return [{task.dataset.task}s, out_channels] "
            f"= {shape}, not {found}"
        )
    scores.sum().backward()


def _limits(run: Run, cls: type, model: Network, task: Task) -> list[str]:
    name, notes = parse(run.model), []
    diffusions = name.filling("diffusion")
    if (diffusions or task.dataset.weighted) and not _uses_weights(model, task):
        if diffusions:
            raise InputError(f"it ignores edge_weight, so +{diffusions[0]} would not be what it says")
        notes.append("ignores the graph's edge weights")
    if is_convolution(cls):
        return notes
    assert isinstance(model, UserNetwork)
    neutral = name.defaults(run.task)
    stack_only = [f"+{remedy}" for remedy in name.filling(*BLOCK_SLOTS, "control")]
    stack_only += [key for key in STACK_SETTINGS if run.settings.get(key) != neutral.get(key)]
    if stack_only:
        raise InputError(
            f"{stack_only[0]} needs our layer stack: give a single convolution, not a whole model"
        )
    if run.settings.get("readout") != neutral.get("readout") and model.pools_itself:
        raise InputError("it pools the nodes itself, so readout would have no effect")
    if "dropout" not in parameters_of(cls):
        notes.append("takes no `dropout` argument, so that setting does not reach it")
    states: list[Tensor] = []
    forward_with(lambda state, role: states.append(state), model.eval(), task)
    if len(states) < task.design.depth:
        notes.append(f"shows {len(states)} of {task.design.depth} layers; to measure all, {PROBE_LINES}")
    return notes


def _uses_weights(model: Network, task: Task) -> bool:
    """A signature does not tell: PyG's GraphSAGE and GAT take weights and drop them."""
    x, graph = task.whole.x, task.whole.graph
    outputs = []
    for variant in (graph, graph.reweighted(0.1 + torch.rand_like(graph.weights.values))):
        torch.default_generator.manual_seed(0)
        outputs.append(model.eval()(x, variant))
    return not torch.equal(*outputs)


def _place(error: BaseException, cls: type | None, inputs: Inputs) -> str:
    """The last of the user's own lines that ran, or else where her class is written."""
    assert inputs.plugin is not None
    places: list[tuple[str, int | None]] = []
    for method in ("forward", "__init__") if "__init__" in str(error) else ("__init__", "forward"):
        if code := getattr(getattr(cls, "__dict__", {}).get(method), "__code__", None):
            places.append((code.co_filename, code.co_firstlineno))
    places += inputs.plugin.lines_in(error, [file for file, _ in places])
    return f" ({Path(places[-1][0]).name}, line {places[-1][1]})" if places else ""
