import io
import pickle
import shutil
import ssl
import subprocess
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from bench import data, fetch
from bench.data.sources import download
from bench.errors import InputError


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(f"Toy/{name}", text)
    return buffer.getvalue()


def answer(body, kind="application/zip", length=None):
    def respond(request):
        request.send_response(200)
        request.send_header("Content-Type", kind)
        if length:
            request.send_header("Content-Length", str(length))
        request.end_headers()
        request.wfile.write(body)

    return respond


def refusal(name, folder, **options):
    """The message of a load that must fail, and leave nothing but its lock."""
    with pytest.raises(InputError) as error:
        data.load(name, data_dir=folder, **options)
    assert {path.name for path in folder.glob("*/*")} <= {"raw.lock"}
    assert "\n" not in str(error.value)
    return str(error.value)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def archive(mirror, tu_files):
    (path := mirror.folder / "Toy.zip").write_bytes(zipped(tu_files))
    return path.read_bytes()


def test_the_command_downloads_once(archive, mirror, folder, tu_files, capsys):
    for name in "tu:Toy", "toy":
        fetch.main([name, "--data-dir", str(folder)])
        assert capsys.readouterr().out == f"tu:Toy: 30 graphs in {folder / 'Toy' / 'raw'}\n"
    assert mirror.requests == ["Toy.zip"]
    assert {path.name: path.read_text() for path in (folder / "Toy/raw").iterdir()} == tu_files


@pytest.mark.parametrize(("names", "message"), [(["cora", "texs"], "'texs'"), (["tu:Nope"], "Nope.zip")])
def test_the_command_fails_in_one_line(names, message, folder):
    command = [sys.executable, "-m", "bench.fetch", *names, "--data-dir", folder]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert message in result.stderr


def test_loads_at_the_same_time_share_one_download(archive, mirror, folder):
    with ThreadPoolExecutor(3) as pool:
        digests = set(pool.map(lambda _: data.load("tu:Toy", data_dir=folder).digest, range(3)))
    assert (len(digests), mirror.requests) == (1, ["Toy.zip"])


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda whole: answer(whole[:200], length=len(whole)), "cut off after 200 of"),
        (lambda whole: answer(whole[:200]), "not a zip file"),
        (lambda whole: answer(b"<html>Please log in</html>", "text/html"), "a web page"),
        (lambda whole: lambda request: request.send_error(503), "Service Unavailable"),
        (lambda whole: answer(zipped({"Toy_A.txt": "1, 2\n"})), "no Toy_graph_indicator.txt"),
    ],
)
def test_a_bad_download_leaves_nothing_and_can_be_repeated(fault, cause, archive, mirror, folder):
    mirror.faults["Toy.zip"] = fault(archive)
    assert cause in refusal("tu:Toy", folder)
    mirror.faults.clear()
    assert len(data.load("tu:Toy", data_dir=folder).labels) == 30


def test_a_silent_server_is_given_up(mirror, folder, monkeypatch):
    monkeypatch.setattr(download, "SILENCE", 0.1)
    released = threading.Event()
    mirror.faults["Toy.zip"] = lambda request: released.wait(10)
    assert "timed out" in refusal("tu:Toy", folder)
    released.set()


def test_so_is_a_slow_one(archive, folder, monkeypatch):
    monkeypatch.setattr(download, "DEADLINE", -1)
    assert "not finished" in refusal("tu:Toy", folder)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_an_untrusted_certificate_is_refused(archive, mirror, folder, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    mirror.socket = context.wrap_socket(mirror.socket, server_side=True)
    monkeypatch.setenv("BENCH_MIRROR", mirror.address.replace("http", "https"))
    assert "certificate verify failed" in refusal("tu:Toy", folder)


def test_failure_names_the_files_the_address_and_the_folder(mirror, folder):
    message = refusal("cora", folder, split="public")
    for part in "ind.cora.x", "ind.cora.test.index", mirror.address, str(folder / "Cora/raw"), "BENCH_MIRROR":
        assert part in message
    assert len(mirror.requests) == 1


class Touch:
    """Shows that it was unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_changed_pickle_is_not_opened(mirror, folder, tmp_path):
    for part in "x", "tx", "allx", "y", "ty", "ally", "graph", "test.index":
        (mirror.folder / f"ind.cora.{part}").write_bytes(pickle.dumps(Touch(tmp_path / "opened")))
    assert "not the published file" in refusal("cora", folder, split="public")
    shutil.copytree(mirror.folder, folder / "Cora/raw")
    with pytest.raises(InputError, match=r"not the published file.*delete the folder"):
        data.load("cora", split="public", data_dir=folder)
    assert not (tmp_path / "opened").exists()


def test_another_graph_under_the_name_is_refused(mirror, folder):
    np.savez(mirror.folder / "tolokers.npz", edges=[[0, 1]], node_labels=[0, 1, 1])
    assert "3 labels, but tolokers has 11,758" in refusal("tolokers", folder)


def test_planetoid_from_a_mirror(data_dir, mirror, folder):
    for path in (data_dir / "Cora/raw").iterdir():
        shutil.copyfile(path, mirror.folder / path.name)
    public = data.split(cora := data.load("cora", split="public", data_dir=folder), 5)
    assert np.bincount(cora.labels[public.train]).tolist() == [20] * 7
    assert (len(public.val), len(public.test), len(mirror.requests)) == (500, 1000, 8)


def test_a_text_file_cut_short_is_noticed_by_its_counts(data_dir, mirror, folder):
    for path in (data_dir / "texas/raw").iterdir():
        (place := mirror.folder / ("splits" if "split" in path.name else "new_data/texas")).mkdir(
            parents=True, exist_ok=True
        )
        shutil.copyfile(path, place / path.name)
    whole = (mirror.folder / "new_data/texas/out1_graph_edges.txt").read_bytes()
    mirror.faults["out1_graph_edges.txt"] = answer(whole[:1000], "text/plain")
    assert "but texas has 325" in refusal("texas", folder)
    mirror.faults.clear()
    assert len(data.load("texas", data_dir=folder).labels) == 183
