"""Checks a plain install, with no extras, from outside the checkout. Run with its Python."""

import json
import re
import subprocess
import sys
from importlib.metadata import files
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from websockets.sync.client import connect

installed = files("headpose-depth")
names = {path.parts[0] for path in installed} - {".."}
assert all(name.startswith("headpose") for name in names), names
assert sum(path.size for path in installed if path.suffix == ".npz") < 15e6

command = [Path(sys.executable).with_name("headpose"), "serve", "--source", "demo", "--port", "0"]
with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
    try:
        addresses = (re.search(r"127\.0\.0\.1:\d+", line) for line in server.stderr)
        address = next(filter(None, addresses))[0]
        with connect(f"ws://{address}/ws/pose", proxy=None, open_timeout=120) as client:
            message = json.loads(client.recv(240))
        assert message["state"] == "tracking", message
        assert b"<canvas" in build_opener(ProxyHandler({})).open(f"http://{address}/").read()
    finally:
        server.terminate()
print("The installed package serves poses and the viewer.")
