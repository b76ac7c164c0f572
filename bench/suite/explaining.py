"""`--explain`: the curves that show why a model loses with depth."""

from collections.abc import Callable
from dataclasses import replace

from bench.catalogue.names import ModelName, parse
from bench.catalogue.parts import CONTROLS, SHALLOW
from bench.catalogue.settings import Settings, trainable
from bench.suite.loading import check_size
from bench.suite.runs import Curve, Suite


def explained(suite: Suite, is_stack: Callable[[ModelName], bool]) -> Suite:
    """The suite with each stack's two controls and trainable recipe, and the depth that losses count from."""
    curves: list[Curve] = []
    notes: list[str] = []
    for curve in suite.curves:
        name = parse(curve.model)
        controls = {control: name.plus(control) for control in CONTROLS}
        if not (all(controls.values()) and is_stack(name)):
            curves.append(curve)
            if not name.filling("control"):
                notes.append(f"explain skips {curve.name}, which is no stack of layers over edges")
            continue
        curve = replace(curve, depths=tuple(sorted({SHALLOW, *curve.depths})))
        added = [
            _variant(curve, f"+{control}", str(model), curve.candidates)
            for control, model in controls.items()
        ]
        added.append(_variant(curve, ", trainable", curve.model, tuple(map(trainable, curve.candidates))))
        curves += [
            curve,
            *(new for new in added if not any(_clash(new, old) for old in (*suite.curves, *curves))),
        ]
    suite = replace(suite, curves=tuple(curves), notes=(*suite.notes, *notes))
    check_size(suite)
    return suite


def _variant(curve: Curve, suffix: str, model: str, candidates: tuple[Settings, ...]) -> Curve:
    distinct = tuple(
        settings for place, settings in enumerate(candidates) if settings not in candidates[:place]
    )
    return Curve(curve.name + suffix, model, curve.depths, distinct, code_hash=curve.code_hash)


def _clash(new: Curve, old: Curve) -> bool:
    """Whether the suite has that curve already."""
    same = (new.model, new.candidates) == (old.model, old.candidates) and {*new.depths} <= {*old.depths}
    return same or new.name == old.name
