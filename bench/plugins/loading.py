"""A user's class or function, frozen when a sweep starts, so that any worker runs just what was hashed."""

import ast
import hashlib
import importlib.abc
import importlib.machinery
import importlib.util
import io
import pickle
import pkgutil
import re
import sys
import traceback
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary

import cloudpickle

from bench.errors import InputError, unknown

_GENERATED = "_(propagate|edge_updater)"  # how the names of the modules that PyG generates end
_imported: WeakKeyDictionary["Plugin", dict[str, ModuleType]] = WeakKeyDictionary()  # a snapshot's modules


@dataclass(frozen=True, eq=False)
class Plugin:
    """`target` is "module:Class". The module is among `sources`, or installed, or the class is `pickled`."""

    target: str
    digest: str
    sources: dict[str, tuple[str, bytes]] = field(default_factory=dict)  # module → its path and text
    pickled: bytes = b""

    @contextmanager
    def imported(self, kind: str = "class") -> Iterator[Any]:
        """The class or function. Within the block, the snapshot's modules hide others of the same names."""
        finder = _Snapshot(self.sources)
        hidden = finder.take_modules()
        sys.modules.update(_imported.get(self, {}))
        sys.meta_path.insert(0, finder)
        try:
            yield pickle.loads(self.pickled) if self.pickled else _resolve(self.target, kind)
        finally:
            sys.meta_path.remove(finder)
            _imported[self] = finder.take_modules()
            sys.modules.update(hidden)

    def lines_in(
        self, error: BaseException, more_files: Collection[str] = ()
    ) -> list[tuple[str, int | None]]:
        """The file and line of each of the user's own frames that the error passed."""
        files = {*more_files, *(path for path, _ in self.sources.values())}
        frames = traceback.extract_tb(error.__traceback__)
        return [(frame.filename, frame.lineno) for frame in frames if frame.filename in files]


def snapshot(model: str | type) -> Plugin:
    """Freeze `FILE.py:Name`, `module:Name` or a class, without importing anything."""
    if isinstance(model, type):
        name = f"{model.__module__}:{model.__qualname__}"
        if model.__module__ != "__main__" and "<locals>" not in name:
            return snapshot(name)
        _ClassPickler(file := io.BytesIO()).dump(model)
        pickled = file.getvalue()
        return Plugin(
            name, _digest([re.sub(rb"[0-9a-f]{32}", b"", pickled)]), pickled=pickled
        )  # less random ids
    place, _, name = model.rpartition(":")
    sources: dict[str, tuple[str, bytes]] = {}
    if place.endswith(".py"):
        path = Path(place).expanduser().resolve()
        if not path.is_file():
            raise InputError(f"the model file {place} does not exist")
        module = "bench_plugin_" + re.sub(r"\W", "_", path.stem)  # her file may be named like a library
        _collect(module, path, [path.parent, Path.cwd()], sources)
    else:
        module, top = place, _locate(place)
        if {"site-packages", "dist-packages"}.intersection(top.parts):
            files = sorted(top.rglob("*.py")) if top.is_dir() else [top]
            return Plugin(model, _digest([file.read_bytes() for file in files]))
        _follow(module, [top.parent, Path.cwd()], sources)
    return Plugin(f"{module}:{name}", _digest([text for _, (_, text) in sorted(sources.items())]), sources)


def _resolve(target: str, kind: str) -> Any:
    place, _, name = target.partition(":")
    module = importlib.import_module(place)
    if not hasattr(module, name.partition(".")[0]):
        offered = {
            "class": lambda value: isinstance(value, type) and hasattr(value, "forward"),
            "function": lambda value: getattr(value, "__module__", None) == place,
        }[kind]
        raise unknown(kind, name, [key for key, value in vars(module).items() if offered(value)])
    return pkgutil.resolve_name(target)


def _digest(texts: list[bytes]) -> str:
    return hashlib.sha256(b"\0".join(texts)).hexdigest()[:16]


def _locate(module: str) -> Path:
    """The file or folder of the module's top-level package."""
    top = module.partition(".")[0]
    spec = importlib.util.find_spec(top) if top.isidentifier() else None
    if spec is None:
        raise InputError(f"there is no module {module!r}; write a model as FILE.py:Name or module:Name")
    return Path(next(iter(spec.submodule_search_locations or [str(spec.origin)])))


def _follow(module: str, roots: list[Path], sources: dict[str, tuple[str, bytes]]) -> None:
    """Collect the module and the packages above it, where they are local files."""
    parts = module.split(".")
    if parts[0] in {*sys.stdlib_module_names, "bench", ""}:
        return
    for count in range(1, len(parts) + 1):
        stems = [root.joinpath(*parts[:count]) for root in roots]
        files = (file for stem in stems for file in (stem / "__init__.py", stem.with_suffix(".py")))
        name, path = ".".join(parts[:count]), next(filter(Path.is_file, files), None)
        if path and name not in sources:
            _collect(name, path, roots, sources)


def _collect(module: str, path: Path, roots: list[Path], sources: dict[str, tuple[str, bytes]]) -> None:
    sources[module] = str(path), path.read_bytes()
    try:
        tree = ast.parse(sources[module][1], path)
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno or 1}: {error.msg}") from None
    package = module.split(".") + ["__init__"] * (path.stem == "__init__")
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            parent = []
            if isinstance(node, ast.ImportFrom):
                parent = package[: -node.level] + ([node.module] if node.module else [])
            for alias in node.names:
                _follow(".".join([*parent, alias.name]), roots, sources)


class _ClassPickler(cloudpickle.Pickler):
    """Leaves out the methods that PyG generates for a layer's class on first use. Workers make their own."""

    def reducer_override(self, thing: Any) -> Any:
        reduced = super().reducer_override(thing)
        if isinstance(thing, type) and hasattr(thing, "propagate") and reduced is not NotImplemented:
            attributes = reduced[2][0]
            for name, value in list(attributes.items()):
                if name.startswith("_orig_") or re.search(
                    f"{_GENERATED}$", getattr(value, "__module__", None) or ""
                ):
                    del attributes[name]
        return reduced


class _Snapshot(importlib.abc.MetaPathFinder, importlib.abc.SourceLoader):  # type: ignore[misc]
    """Imports modules from their frozen text. Tracebacks still name the user's files."""

    def __init__(self, sources: dict[str, tuple[str, bytes]]) -> None:
        self.sources, self.texts = sources, dict(sources.values())
        self.folders = {name[: dot.start()] for name in sources for dot in re.finditer(r"\.", name)}

    def find_spec(self, name: str, *_: Any) -> importlib.machinery.ModuleSpec | None:
        if name in self.sources:
            return importlib.util.spec_from_loader(name, self)
        return importlib.machinery.ModuleSpec(name, None, is_package=True) if name in self.folders else None

    def get_filename(self, name: str) -> str:
        return self.sources[name][0]

    def get_data(self, path: str) -> bytes:
        return self.texts[path]

    def take_modules(self) -> dict[str, ModuleType]:
        """Remove our names from `sys.modules`, with the code that PyG generates for their layers."""
        own = self.sources.keys() | self.folders
        generated = re.compile(rf"({'|'.join(map(re.escape, own))})_\w+{_GENERATED}")
        names = [name for name in sys.modules if name in own or generated.fullmatch(name)] if own else []
        return {name: sys.modules.pop(name) for name in names}
