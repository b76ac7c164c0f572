"""TUDataset's text files, as users write them."""

import re

import numpy as np
import pytest
from torch_geometric.data import Batch
from torch_geometric.datasets import TUDataset

from bench import data
from bench.errors import InputError


@pytest.fixture
def labelled(tu_files):
    """The toy set, with two columns of node labels and one of edge labels."""
    return tu_files | {
        "Toy_node_labels.txt": "".join(f"{node % 3 * 2 + 1}, {node % 2}\n" for node in range(90)),
        "Toy_edge_labels.txt": "".join(f"{row // 2 % 4}\n" for row in range(120)),
    }


@pytest.fixture
def load(tmp_path):
    def load(files):
        (raw := tmp_path / "Toy/raw").mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (raw / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return data.load("toy", data_dir=tmp_path)

    return load


def test_labels_are_encoded_as_pyg_does(labelled, load, tmp_path):
    ours, theirs = load(labelled), Batch.from_data_list(list(TUDataset(tmp_path, "Toy")))
    assert np.array_equal(ours.features, theirs.x)
    assert np.array_equal(ours.edge_features, theirs.edge_attr)
    assert np.array_equal(ours.adjacency.nonzero(), theirs.edge_index)
    assert np.array_equal(ours.graph_ptr, theirs.ptr)


@pytest.mark.parametrize(
    "saved",
    [
        str.rstrip,
        lambda text: text + "\n \n",
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(", ", ","),
        lambda text: re.sub(r"\d+", lambda number: f"{int(number[0]):.18e}", text),
    ],
    ids=["no last newline", "blank lines", "Windows", "no spaces", "savetxt"],
)
def test_a_file_as_people_save_it_gives_the_same_set(labelled, load, saved):
    clean, messy = load(labelled), load({name: saved(text) for name, text in labelled.items()})
    assert (messy.digest, messy.classes, messy.notes) == (clean.digest, clean.classes, clean.notes)


def test_a_repeated_edge_and_a_loop_are_counted_and_change_nothing(labelled, load):
    more = {"Toy_A.txt": "1, 2\n5, 5\n", "Toy_edge_labels.txt": "0\n0\n"}
    clean, messy = load(labelled), load({name: labelled[name] + rows for name, rows in more.items()})
    assert messy.digest == clean.digest
    assert (
        "edges: 122 listed, 61 reversed or repeated merged, 1 self-loops dropped; 60 undirected"
        in messy.notes
    )


@pytest.mark.parametrize(
    ("part", "change", "message"),
    [
        ("A", lambda text: "1, 30" + text[4:], "joins node 1 in graph 1 to node 30 in graph 11"),
        ("A", lambda text: "0, 1" + text[4:], "Toy_A.txt names node 0, but the nodes are 1 to 90"),
        ("A", lambda text: "", "Toy_A.txt is empty"),
        ("A", lambda text: "from, to\n" + text, "Toy_A.txt, line 1: could not convert string 'from'"),
        ("A", lambda text: text + "\n3\n", "Toy_A.txt, line 122: the number of columns changed"),
        ("A", lambda text: text.replace("\n", ", 1\n"), "Toy_A.txt has 3 numbers in a row, and must have 2"),
        ("A", lambda text: text.encode("utf-16"), "in UTF-8"),
        ("graph_indicator", lambda text: "0" + text[1:], "puts node 1 in graph 0"),
        ("graph_indicator", lambda text: text[:-3] + "1\n", "puts node 90 in graph 1;"),
        ("graph_indicator", lambda text: text[:-3] + "32\n", "puts node 90 in graph 32"),
        ("graph_labels", lambda text: text + "1\n", "Toy_graph_labels.txt has 31 rows for 30 graphs"),
        ("graph_labels", lambda text: text + "#N/A\n", "line 31: could not convert string '#N/A'"),
        ("graph_labels", lambda text: "0.5" + text[2:], "must hold whole numbers, not 0.5"),
        ("node_labels", lambda text: text[5:], "Toy_node_labels.txt has 89 rows for 90 nodes"),
        ("node_labels", lambda text: "9" * 12 + text[1:], "too many to encode"),
        ("edge_labels", lambda text: text[2:], "Toy_edge_labels.txt has 119 rows for 120 edges"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(labelled, load, part, change, message):
    name = f"Toy_{part}.txt"
    with pytest.raises(InputError, match=re.escape(message)):
        load(labelled | {name: change(labelled[name])})
