import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from data.tables import load, role, sample

from runner.core.errors import InputError
from runner.data import remote

CSV = sample().to_csv(index=False).encode()
SHA256 = hashlib.sha256(CSV).hexdigest()
ARFF = (
    b"@relation r\n@attribute n numeric\n@attribute x numeric\n@attribute class {1,2,3}\n@data\n"
    + b"1,0.5,1\n2,1.5,2\n3,2.5,3\n"
)


class Files(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.server.files.get(self.path)
        statuses = self.server.statuses.get(self.path)
        self.send_response(statuses.pop(0) if statuses else 404 if body is None else 200)
        self.end_headers()
        self.wfile.write(body or b"")

    def log_message(self, *arguments):
        pass


class Server(HTTPServer):
    def stop(self):
        self.shutdown()
        self.server_close()


@pytest.fixture
def server(monkeypatch):
    server = Server(("127.0.0.1", 0), Files)
    server.url = f"http://127.0.0.1:{server.server_port}"
    about = {
        "url": f"{server.url}/t.arff",
        "md5_checksum": hashlib.md5(ARFF).hexdigest(),
        "default_target_attribute": "class",
        "row_id_attribute": "n",
    }
    server.about, server.statuses = about, {}
    server.files = {
        "/t.csv": CSV,
        "/t.arff": ARFF,
        "/api/v1/json/data/5": json.dumps({"data_set_description": about}).encode(),
        "/api/v1/json/data/6": b"<html>",
    }
    monkeypatch.setenv("FOLDBOARD_OPENML_URL", server.url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.stop()


def test_a_download_works_offline_afterwards(server, tmp_path):
    keys = {"url": f"{server.url}/t.csv", "sha256": SHA256.upper(), "cache": tmp_path / "new"}
    online = load(**keys)
    server.stop()
    digest = load(frame=sample()).dataset.digest
    assert load(**keys).dataset.digest == online.dataset.digest == digest


def test_a_damaged_cache_is_downloaded_again(server, tmp_path):
    keys = {"url": f"{server.url}/t.csv", "sha256": SHA256, "cache": tmp_path}
    load(**keys)
    (cached,) = tmp_path.iterdir()
    cached.write_bytes(CSV[:200])
    assert len(load(**keys).rows) == 40


@pytest.mark.parametrize(
    ("path", "sha256", "message"),
    [
        ("t.csv", None, f"add sha256={SHA256}"),
        ("t.csv", "0" * 64, f"is {SHA256}, not 0000"),
        ("gone.csv", SHA256, "answered 404"),
    ],
)
def test_a_wrong_download_is_refused_and_not_kept(server, tmp_path, path, sha256, message):
    with pytest.raises(InputError, match=message):
        load(url=f"{server.url}/{path}", sha256=sha256, cache=tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_url_cannot_name_a_local_file(tmp_path):
    (tmp_path / "t.csv").write_bytes(CSV)
    with pytest.raises(InputError, match="use `path`"):
        load(url=(tmp_path / "t.csv").as_uri(), sha256=SHA256, cache=tmp_path)


def test_offline_with_an_empty_cache_says_what_to_do(server, tmp_path):
    server.stop()
    for keys in ({"url": f"{server.url}/t.csv", "sha256": SHA256}, {"openml": 5}):
        with pytest.raises(InputError, match=r"cannot download .* not in the cache"):
            load(cache=tmp_path, **keys)


def test_openml_names_its_target_and_row_id_and_is_cached(server, tmp_path):
    load(openml=5, target=None, cache=tmp_path)
    server.stop()
    loaded = load(openml=5, target=None, cache=tmp_path)
    assert loaded.dataset.target.classes == ("1", "2", "3")
    assert (role(loaded, "n"), role(loaded, "class")) == ("dropped", "target")


@pytest.mark.parametrize(("number", "message"), [(5, "the md5"), (6, "cannot be read"), (7, "404")])
def test_a_faulty_openml_answer_is_refused(server, tmp_path, number, message):
    server.files["/t.arff"] = ARFF[:-8]
    with pytest.raises(InputError, match=message):
        load(openml=number, target=None, cache=tmp_path)


ABOUT = "/api/v1/json/data/5"


def test_a_server_at_fault_is_asked_again_a_few_times(server, tmp_path, monkeypatch):
    monkeypatch.setattr(remote, "_PAUSES", (0, 0))
    server.statuses = {ABOUT: [500, 502, 503]}
    with pytest.raises(InputError, match="answered 503"):
        load(openml=5, target=None, cache=tmp_path)
    server.statuses = {ABOUT: [503, 504], "/t.arff": [500]}
    assert len(load(openml=5, target=None, cache=tmp_path).rows) == 3


def test_openmls_reason_for_a_refusal_is_shown(server, tmp_path):
    server.statuses = {ABOUT: [412]}
    server.files[ABOUT] = b'{"error": {"code": "111", "message": "Unknown dataset"}}'
    with pytest.raises(InputError, match=r"412.*Unknown dataset"):
        load(openml=5, target=None, cache=tmp_path)


def test_openmls_warnings_are_shown_and_its_other_targets_are_no_features(server, tmp_path):
    about = {
        "default_target_attribute": "class,n",
        "row_id_attribute": None,
        "status": "deactivated",
        "warning": "Labels are wrong",
    }
    server.files[ABOUT] = json.dumps({"data_set_description": server.about | about}).encode()
    with pytest.raises(InputError, match="several targets"):
        load(openml=5, target=None, cache=tmp_path)
    loaded = load(openml=5, target="class", cache=tmp_path)
    assert [column.name for column in loaded.dataset.features] == ["x"]
    assert "Labels are wrong" in loaded.notes[0] and "deactivated" in loaded.notes[1]
