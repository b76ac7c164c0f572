"""A user's code, frozen when a sweep starts, so that any worker runs just what was hashed."""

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
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from bench.errors import InputError, unknown
from bench.plugins.objects import GENERATED, freeze
from bench.plugins.sources import Collector, Sources, is_copyable, is_installed, locate

REVISION = "r2"  # enters the keys of all users' runs; change it when their mathematics or random stream does
GUARD = 'put what should run only as a script under `if __name__ == "__main__":`'


@dataclass(frozen=True, eq=False)
class Plugin:
    """`target` is "module:Name". The module is among `sources`, or installed, or the thing is `pickled`."""

    target: str
    files: dict[str, str]  # a hash of each file, by its name
    sources: Sources = field(default_factory=dict)
    pickled: bytes = b""
    modules: Collection[str] = ()  # those that the pickled code came from


Plugins = Mapping[str, Plugin]  # by the reference that a user wrote
Code = Mapping[str, Any]  # users' classes, functions and objects, by those references


def digest(plugins: Iterable[Plugin]) -> str:
    return _hash(
        " ".join([REVISION, *(each for plugin in plugins for each in plugin.files.values())]).encode()
    )


def snapshot(reference: str, *, discover: bool = True) -> Plugin:
    """Freeze `FILE.py:Name` or `module:Name`, without importing anything into this process."""
    place, _, name = reference.rpartition(":")
    collector = Collector([Path.cwd()])
    if place.endswith(".py"):
        path = Path(place).expanduser().resolve()
        if not path.is_file():
            raise InputError(f"the file {place} does not exist")
        # Her file may be named like a library, or like another of hers.
        module = re.sub(r"\W", "_", f"bench_plugin_{path.stem}_{zlib.crc32(path.read_bytes()):x}")
        collector.roots.insert(0, path.parent)
        collector.add(module, path)
    else:
        module, package = place, place.partition(".")[0]
        if not package.isidentifier() or (top := locate(package)) is None:
            raise InputError(f"there is no module {place!r}; write your code as FILE.py:Name or module:Name")
        files = sorted(top.rglob("*.py")) if top.is_dir() else [top] * top.is_file()
        if not is_copyable(top):
            return Plugin(reference, {package: _hash(b"\0".join(map(Path.read_bytes, files)))})
        for file in files if is_installed(top) else ():
            dotted = ".".join(file.relative_to(top.parent).with_suffix("").parts)
            collector.sources[dotted.removesuffix(".__init__")] = str(file), file.read_bytes()
        collector.follow([module])
        discover &= module in collector.sources and not is_installed(top)
    if discover:
        collector.discover(module)
    return Plugin(f"{module}:{name}", _hashes(collector.sources), collector.sources)


def snapshot_of(thing: Any, reference: str) -> Plugin:
    """Freeze a class, function or object as it is in memory."""
    try:
        frozen = freeze(thing)
    except (pickle.PicklingError, TypeError, RuntimeError, NameError) as error:
        raise InputError(
            f"{reference} cannot be sent to a worker ({error}): put it in a file, and name it as FILE.py:Name"
        ) from error
    (collector := Collector([])).follow(sorted(frozen.imports))
    files = frozen.files | {f"{name} on disk": each for name, each in _hashes(collector.sources).items()}
    return Plugin(reference, files, collector.sources, frozen.pickled, frozen.modules)


@contextmanager
def imported(plugins: Plugins) -> Iterator[dict[str, Any]]:
    """The classes and functions, imported afresh, so that no state of theirs outlives the block.

    Within it, the snapshots' modules hide others of the same names.
    """
    finder, path = _Snapshot(plugins), sys.path.copy()
    hidden = finder.take_modules()
    sys.meta_path.insert(0, finder)
    try:
        yield {reference: _load(plugin) for reference, plugin in plugins.items()}
    finally:
        sys.meta_path.remove(finder)
        finder.take_modules()
        sys.modules.update(hidden)
        sys.path[:] = path


@contextmanager
def blamed(subject: str, plugins: Plugins, suspects: Collection[Any] = ()) -> Iterator[None]:
    """Turn whatever a user's code raises into a refusal that names her file and line.

    If none of her lines ran, it names where the first of the `suspects` is written.
    """
    try:
        yield
    except (Exception, SystemExit) as error:
        methods = ("__init__", "forward") if "__init__" in str(error) else ("forward", "__init__")
        functions = (getattr(each, "__dict__", {}).get(name, each) for each in suspects for name in methods)
        codes = [function.__code__ for function in functions if hasattr(function, "__code__")]
        codes = [code for code in codes if not is_installed(Path(code.co_filename))]
        files = {path for plugin in plugins.values() for path, _ in plugin.sources.values()}
        files |= {code.co_filename for code in codes}
        frames = traceback.extract_tb((error.__cause__ or error).__traceback__)
        places = [(frame.filename, frame.lineno) for frame in frames[::-1] if frame.filename in files]
        places += [(code.co_filename, code.co_firstlineno) for code in codes]
        place = "".join(f" ({Path(file).name}, line {line})" for file, line in places[:1])
        cause, example = (
            error.args if isinstance(error, InputError) else (f"{type(error).__name__}: {error}", "")
        )
        raise InputError(f"{subject}{place}: {' '.join(cause.split())}", example) from error


def _load(plugin: Plugin) -> Any:
    arguments, sys.argv = sys.argv, [plugin.target, "--imported"]  # our options are not for her parser
    try:
        with redirect_stderr(io.StringIO()):
            for name in plugin.modules:  # PyG looks a layer's module up
                importlib.import_module(name)
            return pickle.loads(plugin.pickled) if plugin.pickled else _resolve(plugin.target)
    except SystemExit as error:
        parses = any(
            Path(f.filename).name == "argparse.py" for f in traceback.extract_tb(error.__traceback__)
        )
        what = "parse_args()" if parses else "sys.exit()"
        raise InputError(f"it calls {what} while it is imported: {GUARD}") from error
    finally:
        sys.argv = arguments


def _resolve(target: str) -> Any:
    place, _, name = target.partition(":")
    module = importlib.import_module(place)
    if not hasattr(module, name):
        own = (
            key
            for key, value in vars(module).items()
            if str(getattr(value, "__module__", "")).startswith(place)
        )
        raise unknown("name", name, own)
    return pkgutil.resolve_name(target)


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _hashes(sources: Sources) -> dict[str, str]:
    """A module of a package is named with its folders."""
    return {
        "/".join(Path(path).parts[-1 - module.count(".") - path.endswith("__init__.py") :]): _hash(text)
        for module, (path, text) in sorted(sources.items())
    }


class _Snapshot(importlib.abc.MetaPathFinder, importlib.abc.SourceLoader):  # type: ignore[misc]
    """Imports modules from their frozen text. Tracebacks still name the user's files."""

    def __init__(self, plugins: Plugins) -> None:
        self.sources: Sources = {}
        for module, source in (item for plugin in plugins.values() for item in plugin.sources.items()):
            if self.sources.setdefault(module, source)[1] != source[1]:
                raise InputError(
                    f"{source[0]} and {self.sources[module][0]} share a module's name: rename one"
                )
        self.texts = dict(self.sources.values())
        self.names = {*self.sources, *(name for plugin in plugins.values() for name in plugin.modules)}
        self.names |= {name[: dot.start()] for name in self.names for dot in re.finditer(r"\.", name)}

    def find_spec(self, name: str, *_: Any) -> importlib.machinery.ModuleSpec | None:
        if name in self.sources:
            return importlib.util.spec_from_loader(name, self)
        return importlib.machinery.ModuleSpec(name, None, is_package=True) if name in self.names else None

    def get_filename(self, name: str) -> str:
        return self.sources[name][0]

    def get_data(self, path: str) -> bytes:
        return self.texts[path]

    def take_modules(self) -> dict[str, ModuleType]:
        """Remove our names from `sys.modules`, with the code that PyG generates for users' layers."""
        names = [
            name
            for name in list(sys.modules)  # at once, as another thread may be importing
            if name.partition(".")[0] in self.names
            or (name.endswith(GENERATED) and not name.startswith("torch_geometric"))
        ]
        return {name: sys.modules.pop(name) for name in names}
