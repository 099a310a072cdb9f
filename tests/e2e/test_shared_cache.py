"""The shared cache, against a real nginx and against servers that are dead, slow or wrong."""

import contextlib
import hashlib
import json
import os
import shutil
import sysconfig
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness.curious import declare_curious
from harness.nginx import needs_nginx, nginx
from harness.processes import free_port
from harness.project import IMPORTS, PYTHON, SCALE, VECTOR_TABLE, Project, run

pytestmark = pytest.mark.xdist_group("shared_cache")


def checkout(root, url, token="WRITE-TOKEN"):
    """A checkout with its own cache, and a kernel outside the manifest's folder."""
    project = Project(root / "ops", root / "cache")
    project.declare(VECTOR_TABLE.replace("kernels.py", "../source/scale.py"))
    project.write("../source/scale.py", IMPORTS + SCALE)
    project.env |= {"PRECAST_SHARED_CACHE": url, "PRECAST_SHARED_CACHE_TOKEN": token}
    return project


def build(project, *arguments):
    result = project.tool("build", "--json", "-j1", *arguments)
    return json.loads(result.stdout), result.stderr


def files_of(server):
    return {path: path.read_bytes() for path in server.entries.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    root = tmp_path_factory.mktemp("first")
    with nginx(root / "nginx") as server:
        project = checkout(root / "checkout", server.url)
        report, warnings = build(project)
        assert (report["compiled"], warnings) == (2, "")
        server.outputs, server.files = project.outputs(), files_of(server)
        shutil.rmtree(root / "checkout")
        yield server


@pytest.fixture
def server(first):
    """A server that has only the entries that the first checkout sent."""
    shutil.rmtree(first.entries)
    for path, data in first.files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    first.log.write_text("")
    return first


@needs_nginx
def test_a_second_checkout_with_its_own_environment_compiles_nothing(server, tmp_path):
    project = checkout(tmp_path, server.url + "/", "READ-TOKEN")
    run(PYTHON, "-m", "venv", "--without-pip", project.folder / ".venv")
    packages = next(project.folder.glob(".venv/lib/*/site-packages"))
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        (packages / entry.name).symlink_to(entry)
    project.env["PRECAST_PYTHON"] = project.folder / ".venv/bin/python"
    report, warnings = build(project)
    assert (report["compiled"], report["shared"], warnings) == (0, 2, "")
    assert project.outputs() == server.outputs
    # A miss would show, and so would the upload of a library that was compiled again.
    assert set(server.log.read_text().splitlines()) == {"GET 200"}

    server.log.write_text("")
    shutil.rmtree(project.out)
    assert build(project)[0]["shared"] == 0
    assert server.log.read_text() == ""
    counts = project.json("cache")
    assert (counts["hits"], counts["shared_hits"], counts["misses"]) == (2, 2, 0)


@needs_nginx
def test_other_sources_miss_and_both_versions_are_then_kept(server, tmp_path):
    edited = IMPORTS + SCALE.replace("alpha *", "alpha +")
    for name, text, compiled in [("a", edited, 2), ("b", edited, 0), ("c", IMPORTS + SCALE, 0)]:
        project = checkout(tmp_path / name, server.url)
        project.write("../source/scale.py", text)
        assert build(project, "--sources-only")[0]["compiled"] == compiled


@needs_nginx
@pytest.mark.parametrize(
    ("token", "is_read_only", "warning"),
    [
        ("WRITE-TOKEN", "1", None),
        ("READ-TOKEN", "", "refuses an entry with status 403"),
        ("WRONG-TOKEN", "", "answers with status 403"),
    ],
)
def test_nothing_is_written_without_permission(server, tmp_path, token, is_read_only, warning):
    project = checkout(tmp_path, server.url, token)
    project.env["PRECAST_SHARED_CACHE_READ_ONLY"] = is_read_only
    report, warnings = build(project, "--sources-only", "--target", "sm_80")
    assert report["compiled"] == 2
    assert files_of(server) == server.files
    assert warnings.count("warning:") == (warning is not None)
    assert warning in warnings if warning else "PUT" not in server.log.read_text()
    assert token not in warnings


def sealed(path, body):
    key = path.parent.name + path.name
    digest = hashlib.sha256((key + hashlib.sha256(body).hexdigest()).encode()).hexdigest()
    return f"precast 1 {digest}\n".encode() + body


@needs_nginx
def test_entries_are_checked_on_arrival_and_repaired(server, tmp_path):
    cubins = [path for path, data in server.files.items() if b'"binary"' in data]
    assert sealed(cubins[0], server.files[cubins[0]].partition(b"\n")[2]) == cubins[0].read_bytes()
    cubins[0].write_bytes(server.files[cubins[1]])  # whole, but under the wrong name
    cubins[1].write_bytes(server.files[cubins[1]][:-100])
    project = checkout(tmp_path, server.url)
    report, warnings = build(project)
    assert report["compiled"] == 2
    assert warnings.count("is damaged") == 1
    assert project.outputs() == server.outputs
    assert files_of(server) == server.files


@needs_nginx
def test_an_entry_cannot_name_a_path_outside_the_output_folder(server, tmp_path):
    listing = next(path for path, data in server.files.items() if b'["lib/libops.a"' in data)
    outside = "lib/../../../escaped"
    key = hashlib.sha256((listing.parent.name + listing.name + outside).encode()).hexdigest()
    content = listing.parents[1] / key[:2] / key[2:]
    content.parent.mkdir(exist_ok=True)
    content.write_bytes(sealed(content, b"payload"))
    listing.write_bytes(sealed(listing, json.dumps([outside]).encode()))
    project = checkout(tmp_path, server.url)
    build(project)
    assert project.outputs() == server.outputs
    assert list(tmp_path.rglob("escaped")) == []


class Faulty(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        fault = self.path.split("/")[1]
        if fault == "silent":
            return self.server.is_over.wait()
        if fault == "sluggish":
            time.sleep(0.4)  # each answer is in time, and all of them together are not
        self.send_response({"broken": 500, "moved": 302, "sluggish": 404}.get(fault, 200))
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        with contextlib.suppress(OSError):
            self.wfile.write(b"<html>Please log in</html>")
            while fault in ("dripping", "endless") and not self.server.is_over.is_set():
                self.wfile.write(b"x" * (1 << 20 if fault == "endless" else 1))
                time.sleep(0.1 if fault == "dripping" else 0)
        return None

    def do_PUT(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        if "sluggish" in self.path:
            time.sleep(0.4)
        self.send_response(201)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.mark.parametrize(
    ("fault", "warning"),
    [
        ("dead", "fails: Could"),
        ("silent", "is too slow"),
        ("dripping", "is too slow"),
        ("sluggish", "is too slow"),
        ("endless", "larger than 64 MiB"),
        ("broken", "status 500"),
        ("moved", "status 302"),
        ("page", "is not Precast's"),
    ],
)
def test_a_bad_server_costs_one_warning(tmp_path, fault, warning):
    with ThreadingHTTPServer(("127.0.0.1", 0), Faulty) as faulty:
        faulty.paths, faulty.is_over = [], threading.Event()
        threading.Thread(target=faulty.serve_forever, args=(0.01,), daemon=True).start()
        port = free_port() if fault == "dead" else faulty.server_port
        project = checkout(tmp_path, f"http://user:secret@127.0.0.1:{port}/{fault}")
        project.env["PRECAST_SHARED_CACHE_TIMEOUT"] = 0.6 if "slow" in warning else 60
        try:
            report, warnings = build(project, "--sources-only")
        finally:
            faulty.is_over.set()
            faulty.shutdown()
    assert report["compiled"] == 2
    assert warnings.count("warning:") == 1
    assert warning in warnings
    assert "secret" not in warnings
    assert "/elsewhere" not in faulty.paths


class WebDav(BaseHTTPRequestHandler):
    """As in RFC 4918: nothing is made inside a folder that is missing."""

    def answer(self, status, body=b""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        path = self.server.root / self.path.strip("/")
        self.answer(*((200, path.read_bytes()) if path.is_file() else (404,)))

    def do_PUT(self):
        path = self.server.root / self.path.strip("/")
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if path.parent.is_dir():
            path.write_bytes(body)
        self.answer(201 if path.parent.is_dir() else 409)

    def do_MKCOL(self):
        if int(self.headers.get("Content-Length", 0)) > 0:
            return self.answer(415)
        try:
            (self.server.root / self.path.strip("/")).mkdir()
        except OSError as error:
            return self.answer(405 if isinstance(error, FileExistsError) else 409)
        return self.answer(201)

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def webdav(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), WebDav) as server:
        server.root = folder
        folder.mkdir()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}/team/precast")
        finally:
            server.shutdown()


def strict_nginx(folder):
    return nginx(folder, "location /precast/ { root /srv; dav_methods PUT MKCOL; }")


@pytest.mark.parametrize("serve", [webdav, pytest.param(strict_nginx, marks=needs_nginx)])
def test_folders_are_made_for_a_server_that_needs_them(tmp_path, serve):
    with serve(tmp_path / "server") as server:
        for name, compiled in (("first", 2), ("second", 0)):
            report, warnings = build(checkout(tmp_path / name, server.url), "--sources-only")
            assert (report["compiled"], warnings) == (compiled, "")


def test_a_lookup_is_checked_and_the_machine_is_not(tmp_path):
    with webdav(tmp_path / "server") as server:
        for name, compiled in (("a", 1), ("b", 0), ("c", 1)):
            project = declare_curious(checkout(tmp_path / name, server.url))
            # A folder at the end of PATH changes nothing, and nor does an unread HOME.
            project.env |= {"HOME": tmp_path / name, "PATH": f"{os.environ['PATH']}:/{name}"}
            if name == "c":
                project.write("listed/new", "")
            assert build(project, "--sources-only")[0]["compiled"] == compiled, name


def test_wrong_settings_are_named(tmp_path):
    project = checkout(tmp_path, "/mnt/cache")
    assert "PRECAST_CACHE_DIR" in project.error(2)
    project.env |= {"PRECAST_SHARED_CACHE": "http://127.0.0.1", "PRECAST_SHARED_CACHE_TIMEOUT": "x"}
    assert "PRECAST_SHARED_CACHE_TIMEOUT is `x`" in project.error(2)
