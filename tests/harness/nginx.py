"""A real nginx on loopback, set up as docs/how-to/speed-up-builds.md says."""

import re
import shutil
import socket
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from harness import ROOT
from harness.processes import free_port, wait_until

PROGRAM = shutil.which("nginx") or "/usr/sbin/nginx"  # only root has /usr/sbin in PATH
needs_nginx = pytest.mark.extended(needs=[PROGRAM])


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def nginx(folder, location=None):
    port, root = free_port(), folder / "served"
    root.mkdir(parents=True)
    manual = (ROOT / "docs/how-to/speed-up-builds.md").read_text()
    location = location or re.search(r"```nginx\n(.*?)```", manual, re.S)[1]
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(
        f"""
        daemon off; master_process off; pid nginx.pid; events {{}}
        http {{
          log_format short "$request_method $status"; access_log access.log short;
          {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
          server {{ listen 127.0.0.1:{port}; {location.replace("/srv", str(root))} }}
        }}
        """
    )
    server = subprocess.Popen([PROGRAM, "-p", folder, "-c", "nginx.conf", "-e", "error.log"])
    try:
        wait_until(lambda: _listens(port))
        yield SimpleNamespace(
            url=f"http://127.0.0.1:{port}/precast", entries=root, log=folder / "access.log"
        )
    finally:
        server.kill()
        server.wait()
