import functools
import http.server
import threading
from pathlib import Path

import pytest

from bench import data


class Mirror(http.server.SimpleHTTPRequestHandler):
    """Serves a folder, and notes what was asked for. `server.faults` maps a file's name to a misbehaviour."""

    def do_GET(self):
        name = Path(self.path).name
        self.server.requests.append(name)
        self.server.faults.get(name, http.server.SimpleHTTPRequestHandler.do_GET)(self)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def mirror(tmp_path, monkeypatch):
    """Every test gets a local mirror, so that none can reach a publisher, and a cache folder of its own."""
    (folder := tmp_path / "mirror").mkdir()
    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Mirror, directory=folder)
    ) as server:
        server.folder, server.requests, server.faults = folder, [], {}
        server.address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("BENCH_MIRROR", server.address)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        threading.Thread(target=server.serve_forever, args=[0.005]).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def cora():
    return data.load("cora")


@pytest.fixture
def tu_files():
    """The raw files of a TU set called Toy: 30 paths of 2 to 4 nodes, with no node labels."""
    sizes = [2 + graph % 3 for graph in range(30)]
    graph_of = [graph + 1 for graph, size in enumerate(sizes) for _ in range(size)]
    links = [node for node in range(1, len(graph_of)) if graph_of[node - 1] == graph_of[node]]
    return {
        "Toy_A.txt": "".join(f"{node}, {node + 1}\n{node + 1}, {node}\n" for node in links),
        "Toy_graph_indicator.txt": "".join(f"{graph}\n" for graph in graph_of),
        "Toy_graph_labels.txt": "".join(f"{1 if size > 2 else -1}\n" for size in sizes),
    }
