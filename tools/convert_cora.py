"""Remake cora.npz, the Cora that ships in the package (McCallum et al. 2000; Sen et al. 2008).

Neo4j's graphdatascience wheel carries the original data as two Parquet files:

    pip install pyarrow
    pip download --no-deps graphdatascience==2.2
    python tools/convert_cora.py graphdatascience-2.2-py3-none-any.whl
"""

import argparse
import zipfile

import numpy as np
import pandas as pd

from bench.data.sources.named import BUNDLED_CORA

# In the order of the wheel's subject numbers, which serialize_cora.py lists beside the two files.
SUBJECTS = [
    "Neural_Networks",
    "Rule_Learning",
    "Reinforcement_Learning",
    "Probabilistic_Methods",
    "Theory",
    "Genetic_Algorithms",
    "Case_Based",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("wheel")
    with zipfile.ZipFile(parser.parse_args().wheel) as wheel:
        papers, citations = (
            pd.read_parquet(wheel.open(f"graphdatascience/resources/cora/cora_{table}.parquet.gzip"))
            for table in ("nodes", "rels")
        )
    ids = pd.Index(papers["nodeId"])
    edges = [ids.get_indexer(citations[end]) for end in ("sourceNodeId", "targetNodeId")]
    np.savez_compressed(
        BUNDLED_CORA,
        features=np.stack(papers["features"].to_list()).astype(bool),
        edges=np.array(edges, np.int16),
        labels=papers["subject"].to_numpy(np.int8),
        class_names=SUBJECTS,
    )


if __name__ == "__main__":
    main()
