"""The data sets that have a name, the splits that each can have, and where they are kept."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from bench.errors import InputError, unknown

SPLITS = {
    "random": "drawn per seed: 20 nodes a class, 500 and 1,000 where there is room, else 60/20/20 by class",
    "public": "the papers' one fixed split of the Planetoid files",
    "standard": "the data set's own splits, or the split column of a node table",
    "kfold": "stratified cross-validation: 5 folds of nodes or 10 folds of graphs",
    "development": "the diffusion paper's: largest component, a fixed test set, 1,500 development nodes",
}

# By family. The first is the default.
_SPLITS_OF = {
    "planetoid": ("random", "public", "kfold", "development"),
    "geom-gcn": ("standard", "random", "kfold"),
    "yandex": ("standard", "random", "kfold"),
    "tu": ("kfold", "random"),
}
OWN_GRAPH_SPLITS = ("standard", "random", "kfold")


@dataclass(frozen=True)
class Source:
    """A public data set. Its raw files lie in `<data folder>/<folder>/raw`, as PyG keeps them."""

    family: str
    folder: str
    size: int | None = None  # nodes, or graphs in a graph set; checked on reading
    edges: int | None = None  # as the reader lists them; checked where we know the figure

    @property
    def splits(self) -> tuple[str, ...]:
        return _SPLITS_OF[self.family]


DATASETS = {
    "cora": Source("planetoid", "Cora", 2708, 10556),
    "citeseer": Source("planetoid", "CiteSeer", 3327, 9104),
    "pubmed": Source("planetoid", "PubMed", 19717, 88648),
    "texas": Source("geom-gcn", "texas", 183, 325),
    "cornell": Source("geom-gcn", "cornell", 183, 298),
    "wisconsin": Source("geom-gcn", "wisconsin", 251, 515),
    "actor": Source("geom-gcn", "Actor", 7600, 30019),
    "roman-empire": Source("yandex", "roman_empire", 22662),
    "amazon-ratings": Source("yandex", "amazon_ratings", 24492),
    "minesweeper": Source("yandex", "minesweeper", 10000, 39402),
    "tolokers": Source("yandex", "tolokers", 11758),
    "questions": Source("yandex", "questions", 48921),
    "proteins": Source("tu", "PROTEINS", 1113, 162088),
    "mutag": Source("tu", "MUTAG", 188, 7442),
    "enzymes": Source("tu", "ENZYMES", 600),
    "dd": Source("tu", "DD", 1178),
    "nci1": Source("tu", "NCI1", 4110),
    "ptc-mr": Source("tu", "PTC_MR", 344),
    "imdb-binary": Source("tu", "IMDB-BINARY", 1000),
    "imdb-multi": Source("tu", "IMDB-MULTI", 1500),
    "reddit-binary": Source("tu", "REDDIT-BINARY", 2000),
    "collab": Source("tu", "COLLAB", 5000),
}


def cache_folder() -> Path:
    """Where we keep what can be made again."""
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "oversmoothing-bench").expanduser()


def data_folder(data_dir: str | Path | None = None) -> Path:
    """Where the downloaded files are: `data_dir`, else $BENCH_DATA, else the cache folder."""
    return Path(data_dir or os.environ.get("BENCH_DATA") or cache_folder() / "datasets").expanduser()


def own_file(name: str) -> tuple[Path, str | None] | None:
    """The path and function of `FILE.py:function`, the path of `FILE.npz`, and None for anything else."""
    if name.lower().endswith(".npz"):
        return Path(name).expanduser(), None
    path, _, function = name.rpartition(":")
    return (Path(path).expanduser(), function) if path.endswith(".py") else None


def canonical(name: str, data_dir: str | Path | None = None) -> str:
    """The one spelling of a data set: a key of DATASETS, `tu:Folder`, or a user's file as given."""
    if file := own_file(name):
        if not file[0].is_file():
            raise InputError(f"data set file {str(file[0])!r} does not exist")
        return name
    marked_tu = name.lower().startswith("tu:")
    bare = name[3:] if marked_tu else name
    if _folded(bare) in DATASETS:
        return _folded(bare)
    for indicator in sorted(data_folder(data_dir).glob("*/raw/*_graph_indicator.txt")):
        if _folded(folder := indicator.parents[1].name) == _folded(bare):
            return f"tu:{folder}"
    if marked_tu and re.fullmatch(r"\w[\w.-]*", bare):
        return f"tu:{bare}"
    raise unknown("data set", name, [*DATASETS, "tu:NAME", "FILE.npz", "FILE.py:function"])


def source(name: str) -> Source | None:
    """The public data set behind a canonical name; None for a user's file."""
    return Source("tu", name[3:]) if name.startswith("tu:") else DATASETS.get(name)


def task(name: str) -> str:
    """What is classified in the data set with this canonical name: "node" or "graph"."""
    found = source(name)
    return "graph" if found and found.family == "tu" else "node"


def check_split(name: str, split: str | None) -> None:
    """Refuse a split that the data set cannot have. A name that is not ours is a user's graph."""
    found = source(name)
    possible = found.splits if found else OWN_GRAPH_SPLITS
    if split is not None and split not in possible:
        raise InputError(f"{name} has no split {split!r}; choose from {', '.join(possible)}")


def _folded(name: str) -> str:
    return name.lower().replace("_", "-")
