"""Changes to the graph that are made once, before training. bench.catalogue.transforms lists them."""

import pkgutil

from bench.catalogue.names import parse
from bench.catalogue.settings import Settings
from bench.data.dataset import Dataset


def steps(model: str, settings: Settings) -> list[tuple[str, Settings]]:
    """The function of each transform that the model's name asks for, with its own settings."""
    return [
        (transform.target, {setting.name: settings[setting.name] for setting in transform.settings})
        for transform in parse(model).transforms
    ]


def transformed(dataset: Dataset, model: str, settings: Settings) -> Dataset:
    """The data set as this model sees it."""
    for target, own in steps(model, settings):
        dataset = pkgutil.resolve_name(f"{__name__}.{target}")(dataset, **own)
    return dataset
