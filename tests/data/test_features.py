import numpy as np
import pytest
import torch
from scipy.sparse import csr_array
from sklearn.preprocessing import normalize, scale
from torch_geometric.data import Data
from torch_geometric.transforms import NormalizeFeatures

from bench import data


def with_features(features, nodes=4):
    return data.from_arrays("g", edges=np.array([[0], [1]]), labels=np.arange(nodes) % 2, features=features)


def test_coras_rows_are_scaled_as_by_pyg(cora):
    expected = NormalizeFeatures()(Data(x=torch.from_numpy(cora.features.toarray()))).x
    assert np.allclose(data.scaled_features(cora, "auto").toarray(), expected)
    assert data.scaled_features(cora, "raw").max() == 1


@pytest.mark.parametrize(("how", "reference"), [("row", lambda x: normalize(x, "l1")), ("standard", scale)])
@pytest.mark.parametrize("empty_columns", [0, 100])
def test_scalings_survive_negative_values_zero_rows_and_constant_columns(how, reference, empty_columns):
    x = np.pad([[0, 0, 0], [-2, 2, 0], [1e6, 3, 0], [1, 1, 0]], [(0, 0), (0, empty_columns)])
    scaled = csr_array(data.scaled_features(with_features(x), how))
    assert scaled.dtype == np.float32
    assert np.allclose(scaled.toarray(), reference(x), atol=1e-6)


@pytest.mark.parametrize(
    ("features", "scaling"),
    [
        (np.eye(4, 100), "row"),
        (np.ones((4, 2)), "raw"),
        (-np.eye(4, 100), "standard"),
        (np.eye(4) * 9, "standard"),
    ],
)
def test_unknown_features_get_a_scaling_that_keeps_their_information(features, scaling):
    dataset = with_features(features)
    assert dataset.scaling == scaling
    assert any(note.startswith(f"scaling: {scaling}") for note in dataset.notes)
    assert with_features(csr_array(features)).digest == dataset.digest


@pytest.mark.parametrize(("nodes", "width"), [(100, 100), (6000, 128)])
def test_without_features_every_node_is_told_apart(nodes, width):
    x = csr_array(data.scaled_features(with_features(None, nodes))).toarray()
    assert x.shape == (nodes, width) and len(set(map(bytes, x))) == nodes
    assert np.allclose(np.linalg.norm(x, axis=1), 1)
