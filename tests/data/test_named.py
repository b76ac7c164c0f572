import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
from torch_geometric import datasets as pyg
from torch_geometric.data import Batch
from torch_geometric.utils import remove_self_loops, to_undirected

from bench import data
from bench.catalogue import datasets as catalogue
from bench.errors import InputError


def pairs(dataset):
    return np.array(dataset.adjacency.nonzero())


def dense(features):
    return features if isinstance(features, np.ndarray) else features.toarray()


def write(folder, files):
    folder.mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_text(text)


def test_bundled_cora_needs_no_download(mirror, tmp_path):
    cora = data.load("Cora", data_dir=tmp_path / "nothing")
    assert (cora.name, cora.split, cora.task, cora.scaling) == ("cora", "random", "node", "row")
    assert (cora.features.shape, cora.features.nnz, cora.adjacency.nnz) == ((2708, 1433), 49216, 10556)
    assert (cora.labels == cora.classes.index("Neural_Networks")).sum() == 818
    assert mirror.requests == []


def test_cora_keeps_the_digests_that_stored_results_depend_on(cora):
    assert (cora.digest, data.split(cora, 0).digest) == ("27664ab4a7cdefa9", "s97c5efc5dda")
    assert pickle.loads(pickle.dumps(cora)).digest == cora.digest


@pytest.mark.parametrize(
    ("name", "split", "digests"),
    [
        ("cora", "public", ("ce21f03c4874f0a4", "s59c594bddd7")),
        ("cora", "development", ("503c6951270fa5d4", "s4706badf248")),
        ("texas", None, ("4c4cd19c62a5c56c", "s11b99bb1d73")),
        ("mutag", None, ("7d21ba133df9ac78", "s7cfbccb7cf3")),
    ],
)
def test_so_do_the_downloaded_sets(name, split, digests, data_dir):
    dataset = data.load(name, split=split, data_dir=data_dir)
    assert (dataset.digest, data.split(dataset, 0).digest) == digests


def test_bundled_cora_is_planetoids_in_another_order(cora, data_dir):
    def papers(dataset):
        x = dense(dataset.features)
        named = [dataset.classes[label] for label in dataset.labels]
        return sorted(zip(named, map(bytes, x), map(bytes, dataset.adjacency @ x), strict=True))

    assert papers(cora) == papers(data.load("cora", split="public", data_dir=data_dir))


@pytest.mark.parametrize(
    ("name", "split", "reference"),
    [
        ("Cora", "public", lambda root: pyg.Planetoid(root, "Cora")),
        ("texas", None, lambda root: pyg.WebKB(root, "texas")),
        ("Actor", None, lambda root: pyg.Actor(root / "Actor")),
        ("minesweeper", None, lambda root: pyg.HeterophilousGraphDataset(root, "minesweeper")),
    ],
)
def test_node_sets_equal_pygs(name, split, reference, data_dir, tmp_path):
    ours = data.load(name, split=split, data_dir=data_dir)
    (tmp_path / name).mkdir()
    (tmp_path / name / "raw").symlink_to(data_dir / name / "raw")
    theirs = reference(tmp_path)[0]
    assert np.array_equal(dense(ours.features), theirs.x)
    assert np.array_equal(ours.labels, theirs.y)
    assert np.array_equal(pairs(ours), to_undirected(remove_self_loops(theirs.edge_index)[0]))
    for part, nodes in vars(data.split(ours, 13)).items():
        mask = theirs[f"{part}_mask"].numpy()
        assert np.array_equal(nodes, np.flatnonzero(mask if mask.ndim == 1 else mask[:, 3]))


@pytest.mark.parametrize("name", ["MUTAG", "PROTEINS"])
def test_graph_sets_equal_pygs(name, data_dir, tmp_path):
    ours = data.load(name, data_dir=data_dir)
    (tmp_path / name).mkdir()
    (tmp_path / name / "raw").symlink_to(data_dir / name / "raw")
    theirs = Batch.from_data_list(list(pyg.TUDataset(tmp_path, name)))
    assert (ours.task, ours.split, ours.scaling) == ("graph", "kfold", "raw")
    assert np.array_equal(ours.features, theirs.x)
    assert np.array_equal(ours.labels, theirs.y)
    assert np.array_equal(ours.graph_ptr, theirs.ptr)
    assert np.array_equal(pairs(ours), theirs.edge_index)
    assert np.array_equal(ours.edge_features, theirs.edge_attr)


def test_citeseers_filler_nodes_have_no_label(data_dir):
    citeseer = data.load("CiteSeer", data_dir=data_dir)
    assert (len(citeseer.labels), (citeseer.labels < 0).sum()) == (3327, 15)


def test_largest_component(cora):
    part = data.load("cora", largest_component=True)
    assert (part.features.shape[0], len(part.labels), part.adjacency.nnz) == (2485, 2485, 10138)
    assert part.digest != cora.digest


def test_a_repeated_load_imports_no_torch(data_dir):
    first = data.load("texas", data_dir=data_dir)
    code = "import sys, bench.data; print(bench.data.load('texas').digest, 'torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == [first.digest, "False"]


def test_any_tu_set_loads_from_a_data_folder_that_is_left_alone(tu_files, tmp_path):
    write(tmp_path / "data/Toy/raw", tu_files)
    before = set((tmp_path / "data").rglob("*"))
    toy = data.load("toy", data_dir=tmp_path / "data")
    assert (toy.name, toy.classes, len(toy.labels)) == ("tu:Toy", ("-1", "1"), 30)
    assert np.array_equal(toy.features.argmax(axis=1), toy.adjacency.sum(axis=1))
    assert any("one-hot degree" in note for note in toy.notes)
    assert set((tmp_path / "data").rglob("*")) == before


def test_attributes_stand_in_for_missing_node_labels(tu_files, tmp_path):
    attributes = "".join(f"{node}.5, -1\n" for node in range(90))
    write(tmp_path / "Toy/raw", tu_files | {"Toy_node_attributes.txt": attributes})
    toy = data.load("toy", data_dir=tmp_path)
    assert (toy.features[3].tolist(), toy.scaling) == ([3.5, -1], "standard")


def test_the_cache_follows_the_files_and_may_be_damaged_or_unwritable(tu_files, tmp_path):
    write(tmp_path / "Toy/raw", tu_files)
    first = data.load("toy", data_dir=tmp_path).digest
    (tmp_path / "Toy/raw/Toy_graph_labels.txt").write_text("1\n2\n" * 15)
    edited = data.load("toy", data_dir=tmp_path).digest
    assert edited != first
    for entry in (tmp_path / "cache").rglob("*.npz"):
        entry.write_bytes(entry.read_bytes()[:100])
    assert data.load("toy", data_dir=tmp_path).digest == edited
    shutil.rmtree(tmp_path / "cache")
    (tmp_path / "cache").write_text("a file where the folder should be")
    assert data.load("toy", data_dir=tmp_path).digest == edited


@pytest.mark.parametrize(
    ("given", "name", "task"),
    [
        ("PubMed", "pubmed", "node"),
        ("Roman_Empire", "roman-empire", "node"),
        ("PTC_MR", "ptc-mr", "graph"),
        ("TU:Proteins", "proteins", "graph"),
        ("tu:AIDS", "tu:AIDS", "graph"),
    ],
)
def test_names_in_any_spelling(given, name, task, tmp_path):
    found = catalogue.find(given, data_dir=tmp_path)
    assert found == catalogue.find(name, data_dir=tmp_path)
    assert (found.name, found.source.task) == (name, task)


def test_the_old_cornell_with_texas_features_and_labels_is_refused(data_dir, tmp_path):
    raw = shutil.copytree(data_dir / "cornell/raw", tmp_path / "cornell/raw", copy_function=shutil.copyfile)
    shutil.copyfile(data_dir / "texas/raw/out1_node_feature_label.txt", raw / "out1_node_feature_label.txt")
    with pytest.raises(InputError, match=r"classes of sizes \(33, 1, 18, 101, 30\), but cornell has \(38,"):
        data.load("cornell", data_dir=tmp_path)


@pytest.mark.parametrize(
    ("name", "metric"), [("minesweeper", "auc"), ("tolokers", "auc"), ("mutag", "accuracy")]
)
def test_a_named_set_has_the_literatures_metric(name, metric, data_dir):
    assert data.load(name, data_dir=data_dir).metric == metric


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("core", {}, "unknown data set 'core'; choose from cora, citeseer"),
        ("tu:../x", {}, "unknown data set"),
        ("absent.npz", {}, "does not exist"),
        ("cora", {"split": "standard"}, "cora has no split 'standard'; choose from random, public"),
        ("texas", {"split": "public"}, "choose from standard, random, kfold"),
        ("proteins", {"split": "development"}, "choose from kfold, random"),
    ],
)
def test_mistakes_are_refused_before_any_download(name, options, message, mirror, tmp_path):
    with pytest.raises(InputError, match=message):
        data.load(name, data_dir=tmp_path, **options)
    assert mirror.requests == []
