from collections import Counter

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import Data

from bench import data
from bench.errors import InputError
from bench.measures import wl

pytestmark = pytest.mark.filterwarnings("ignore:The hashes produced")
adjacency = nx.to_scipy_sparse_array


def coloured(nodes, edges, seed, colours):
    graph = nx.gnm_random_graph(nodes, edges, seed)
    nx.set_node_attributes(
        graph, dict(enumerate(np.random.default_rng(seed).integers(colours, size=nodes))), "x"
    )
    return graph


def colours_of(graph):
    return [colour for _, colour in graph.nodes(data="x")]


def networkx_hash(graph, rounds):
    if rounds == 0:
        return str(sorted(colours_of(graph)))
    return nx.weisfeiler_lehman_graph_hash(graph, node_attr="x", iterations=rounds)


def test_a_hexagon_and_two_triangles_are_never_told_apart():
    triangles = nx.disjoint_union(nx.cycle_graph(3), nx.cycle_graph(3))
    assert wl.rounds_to_distinguish(adjacency(nx.cycle_graph(6)), adjacency(triangles)) is None


def test_a_far_difference_takes_many_rounds():
    def two_paths(first, second):
        return torch.tensor(list(nx.disjoint_union(nx.path_graph(first), nx.path_graph(second)).edges)).T

    assert wl.rounds_to_distinguish(two_paths(10, 10), two_paths(10, 11)) == 0
    assert wl.rounds_to_distinguish(two_paths(10, 10), two_paths(9, 11)) == 5


def test_refinement_ends_at_the_symmetries_of_a_path():
    rounds = list(wl.refine(adjacency(nx.path_graph(7))))
    assert [len(set(colours)) for colours in rounds] == [1, 2, 3, 4]
    assert rounds[-1].tolist() == rounds[-1][::-1].tolist()


@given(st.integers(0, 10**6), st.integers(4, 7), st.integers(1, 2))
def test_pairs_agree_with_networkx(seed, nodes, colours):
    pair = [coloured(nodes, nodes - 1, seed + offset, colours) for offset in (0, 1)]
    differ = (k for k in range(2 * nodes) if networkx_hash(pair[0], k) != networkx_hash(pair[1], k))
    assert wl.rounds_to_distinguish(*map(adjacency, pair), *map(colours_of, pair)) == next(differ, None)


@given(st.integers(0, 10**6))
def test_a_renumbered_graph_is_the_same(seed):
    graph, order = coloured(12, 15, seed, 2), np.random.default_rng(seed).permutation(12)
    matrix, x = nx.to_numpy_array(graph), np.eye(2)[colours_of(graph)]
    assert wl.rounds_to_distinguish(matrix, matrix[order][:, order], x, x[order]) is None


def test_a_sets_curve_agrees_with_networkx():
    graphs = [coloured(5, 3, seed, 2) for seed in range(80)]
    union = nx.disjoint_union_all(graphs)
    dataset = data.from_arrays(
        "random",
        edges=np.array(union.edges).T,
        labels=np.arange(80) % 2,
        features=np.eye(2)[colours_of(union)],
        graph_ptr=5 * np.arange(81),
    )
    counts = [Counter(networkx_hash(graph, rounds) for graph in graphs) for rounds in range(9)]
    expected = [list(count.values()).count(1) / 80 for count in counts]
    assert expected[0] < expected[1] <= expected[-1] < 1
    assert wl.share_distinguished(dataset, rounds=8) == expected


def test_bad_input_names_its_cause():
    edge = [[0], [1]]
    with pytest.raises(InputError, match="both graphs"):
        wl.rounds_to_distinguish(edge, edge, [0, 1])
    with pytest.raises(InputError, match="differ in width"):
        wl.rounds_to_distinguish(edge, edge, [0, 1], np.eye(2))
    with pytest.raises(InputError, match="edge_index"):
        wl.rounds_to_distinguish(Data(edge_index=np.array(edge)), edge)
    with pytest.raises(InputError, match=r"bench\.data\.load"):
        wl.share_distinguished("mutag")
    with pytest.raises(InputError, match="set of graphs"):
        wl.share_distinguished(data.from_arrays("pair", edges=np.array(edge), labels=np.arange(2)))
