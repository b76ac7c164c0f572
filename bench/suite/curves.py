"""Expand a curve's layers of settings, any of which may be a list, into curves and their candidates."""

import itertools
from dataclasses import dataclass, replace
from typing import Any

from bench.catalogue.models import ModelName, parse
from bench.catalogue.settings import Settings, checked, defaults
from bench.errors import InputError, unknown
from bench.suite.runs import Curve

Grid = dict[str, list[Any]]


@dataclass(frozen=True)
class Layers:
    """Settings by rising precedence: defaults < `shared` < a recipe < the curve's own < `options`."""

    task: str
    shared: Grid
    recipes: dict[str, Settings]
    options: Grid
    pick: list[str]

    def expand(self, curve: Curve, own: Grid) -> list[Curve]:
        """One curve for each combination of the listed values that are not picked among."""
        model = parse(curve.model)
        applies = model.settings(self.task) | {"recipe"}
        if stray := sorted(own.keys() - applies):
            raise InputError(f"{stray[0]} does not apply to {model}; it takes {', '.join(sorted(applies))}")
        grid = {
            name: values for name, values in (self.shared | own | self.options).items() if name in applies
        }
        if "arguments" in grid and "arguments" in self.options:  # an option adds to the suite's own
            written = (self.shared | own).get("arguments", [{}])
            grid["arguments"] = [old | new for old in written for new in self.options["arguments"]]
        plotted = [name for name, values in grid.items() if len(values) > 1 and name not in self.pick]
        groups: dict[str, list[Settings]] = {}
        for values in itertools.product(*grid.values()):
            point = dict(zip(grid, values, strict=True))
            settings = self._resolve(point, model, fixed=own.keys() | self.options.keys())
            label = ", ".join(
                point[name] if name == "recipe" else f"{name}={point[name]}" for name in plotted
            )
            if settings not in groups.setdefault(label, []):
                groups[label].append(settings)
        return [
            replace(curve, name=f"{curve.name} ({label})" if label else curve.name, candidates=tuple(group))
            for label, group in groups.items()
        ]

    def _resolve(self, point: Settings, model: ModelName, fixed: set[str]) -> Settings:
        if "recipe" in point and point["recipe"] not in self.recipes:
            raise unknown(
                "recipe", point["recipe"], self.recipes or ["the suite's [recipes], which has none"]
            )
        recipe = self.recipes[point["recipe"]] if "recipe" in point else {}
        merged = defaults(self.task) | point | {name: recipe[name] for name in recipe.keys() - fixed}
        applies = model.settings(self.task)
        settings = {name: value for name, value in merged.items() if name in applies}
        if "heads" in settings and settings["hidden"] % settings["heads"]:
            raise InputError(
                f"hidden ({settings['hidden']}) must be a multiple of heads ({settings['heads']})"
            )
        if settings["patience"] and settings["select"] == "last":
            raise InputError("patience needs a validation rule, but select is 'last'")
        if settings.get("threshold") and settings["top_k"] != defaults(self.task)["top_k"]:
            raise InputError("diffusion is cut by top_k or by threshold, not by both")
        return settings


def grid(table: Settings) -> Grid:
    """Checked settings, each as the list of its values. `arguments.name` sets one extra argument."""
    extra = {name.partition(".")[2]: value for name, value in table.items() if name.startswith("arguments.")}
    plain = {name: value for name, value in table.items() if not name.startswith("arguments.")}
    result = {}
    for name, value in (plain | {"arguments": extra} if extra else plain).items():
        values = list(value) if isinstance(value, list | tuple) else [value]
        if not values:
            raise InputError(f"{name} is an empty list")
        result[name] = [str(each) if name == "recipe" else checked(name, each) for each in values]
    return result
