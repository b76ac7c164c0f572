"""Several folders' sweeps as one, refused where that would average unlike runs."""

from pathlib import Path

from bench.errors import InputError


def merged(sweeps: dict[Path, dict]) -> dict:
    """The union of the sweeps' runs, curves, depths and data sets."""
    _require_agreement(sweeps)
    every = list(sweeps.values())
    if len(every) == 1:
        return every[0]
    curves: dict[str, dict] = {}
    for curve in (curve for sweep in every for curve in sweep["suite"]["curves"]):
        known = curves.get(curve["name"], curve)
        curves[curve["name"]] = known | {
            "depths": sorted({*known["depths"], *curve["depths"]}),
            "published": known["published"] | curve["published"],
        }
    by_seeds = sorted(every, key=lambda sweep: sweep["suite"]["seeds"])  # facts depend on the seeds
    runs = {(run["key"], run["dataset"], run["curve"]): run for sweep in every for run in sweep["runs"]}
    return every[0] | {
        "command": "\n".join(dict.fromkeys(sweep["command"] for sweep in every)),
        "suite": every[0]["suite"] | {"seeds": by_seeds[-1]["suite"]["seeds"], "curves": [*curves.values()]},
        "plugins": {model: digest for sweep in every for model, digest in sweep.get("plugins", {}).items()},
        "datasets": {name: facts for sweep in by_seeds for name, facts in sweep["datasets"].items()},
        "runs": list(runs.values()),
    }


def _require_agreement(sweeps: dict[Path, dict]) -> None:
    first: dict[str, tuple[Path, object]] = {}
    for folder, sweep in sweeps.items():
        for subject, value in _meanings(sweep).items():
            other, expected = first.setdefault(subject, (folder, value))
            if value != expected:
                raise InputError(f"{other} and {folder} cannot be merged: they differ in {subject}")


def _meanings(sweep: dict) -> dict[str, object]:
    """What the names in a sweep stand for."""
    suite, datasets = sweep["suite"], sweep["datasets"]
    return {
        "the protocol": sweep["protocol"],
        "the task": suite["task"],
        **{f"the settings of {c['name']!r}": (c["model"], c["candidates"]) for c in suite["curves"]},
        **{f"the code of {model!r}": digest for model, digest in sweep.get("plugins", {}).items()},
        **{f"the data or split of {name!r}": (d["digest"], d["split"]) for name, d in datasets.items()},
    }
