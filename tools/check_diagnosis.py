"""Plant failures whose cause is known, and count how often the diagnosis of a single run names it.

    python tools/check_diagnosis.py cora citeseer pubmed photo actor blocks > results/planted.csv

The runs are kept in results/planted/, so after a change to the rules it only judges them again.
"""

import sys
from collections import Counter
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
from joblib import Memory

from bench import data, suite, training
from bench.analysis.diagnosis import diagnose

SEEDS = 10
CASES = {  # model, depth, settings, and the verdict that the case calls for
    "weight decay 10": ("gcn", 2, {"weight_decay": 10}, "untrained"),
    "512 steps": ("sgc", 512, {}, "over-smoothed"),
    "no edges": ("mlp", 16, {}, "untrained"),
    "shuffled labels": ("gcn", 2, {}, "overfit"),
    "deep APPNP": ("appnp", 32, {}, "healthy"),
}


def block_model() -> data.Dataset:
    """Five blocks of 500 nodes, which hold three quarters of the edges. Words hint at a node's block."""
    random, labels = np.random.RandomState(0), np.arange(2500) // 500
    graph = nx.planted_partition_graph(5, 500, p_in=0.009, p_out=0.00075, seed=0)
    words = random.random((2500, 400)) < np.where(np.arange(400) % 5 == labels[:, None], 0.06, 0.03)
    return data.from_arrays("blocks", edges=np.array(graph.edges).T, labels=labels, features=words)


@Memory("results/planted", verbose=0).cache
def planted(graph: str, case: str, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A run's row and its layers, always on the random split."""
    model, depth, settings, _ = CASES[case]
    dataset = block_model() if graph == "blocks" else data.load(graph, split="random")
    if case == "shuffled labels":
        dataset = replace(dataset, labels=np.random.RandomState(0).permutation(dataset.labels))
    run = suite.load(models=model, depths=depth, seeds=SEEDS, settings=settings).runs(graph, "random")[seed]
    outcome = training.execute(run, training.Inputs(dataset))
    return pd.DataFrame([run.columns() | outcome.row]), pd.DataFrame(outcome.layers).assign(key=run.key)


if __name__ == "__main__":
    training.tune_allocator()
    print("dataset,case,expected,hits,seeds,misses")
    for graph in sys.argv[1:]:
        for case, (*_, expected) in CASES.items():
            verdicts = Counter(diagnose(*planted(graph, case, seed))[0] for seed in range(SEEDS))
            hits = verdicts.pop(expected, 0)
            misses = "; ".join(f"{count} {verdict}" for verdict, count in verdicts.items())
            print(graph, case, expected, hits, SEEDS, misses, sep=",", flush=True)
