"""Runs the image's steps in a new virtual environment, for machines with no Docker engine.

It takes the files that .dockerignore admits, and the Dockerfile's own install step, variables,
command and health check. It leaves out the base image, its packages and the change of user.
"""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
START_SECONDS = 60


def copy_context(destination: Path) -> None:
    for name in re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text("utf-8"), re.MULTILINE):
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, destination / name, ignore=lambda *_: ["__pycache__"])
        else:
            shutil.copy(ROOT / name, destination / name)


def read_instructions(root: Path) -> dict[str, list[str]]:
    """The Dockerfile's instructions by keyword, with its own folders moved under `root`."""
    text = (ROOT / "docker" / "Dockerfile").read_text("utf-8").replace("\\\n", "")
    text = re.sub(r"/source\b|/opt/headpose\b", lambda found: f"{root}{found[0]}", text)
    instructions: dict[str, list[str]] = {}
    for keyword, rest in re.findall(r"^([A-Z]+) (.+)", text, re.MULTILINE):
        instructions.setdefault(keyword, []).append(rest)
    return instructions


def latest_state(port: int, token: str) -> str | None:
    try:
        with closing(HTTPConnection("127.0.0.1", port, timeout=10)) as link:
            link.request("GET", f"/pose?token={token}")
            return json.load(link.getresponse()).get("state")
    except ConnectionError:
        return None


def require(condition: bool, failure: str) -> None:
    if not condition:
        sys.exit(f"docker/check.py: {failure}")


def check(root: Path) -> None:
    copy_context(root / "source")
    instructions = read_instructions(root)
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "HEADPOSE"))}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    environment |= (
        line.replace("$PATH", environment["PATH"]).split("=", 1) for line in instructions["ENV"]
    )
    subprocess.run(shlex.split(instructions["RUN"][-1]), env=environment, cwd=root, check=True)
    shutil.rmtree(root / "source")

    def kernels() -> set[Path]:
        return set(Path(environment["NUMBA_CACHE_DIR"]).rglob("*.nbc"))

    def is_healthy() -> bool:
        command = json.loads(instructions["HEALTHCHECK"][0].partition("CMD ")[2])
        result = subprocess.run(command, env=environment, cwd=root, capture_output=True)
        return result.returncode == 0

    compiled = kernels()
    require(bool(compiled), "no kernel was compiled ahead")
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port = placeholder.getsockname()[1]
    token = os.urandom(16).hex()
    environment |= {"HEADPOSE_PORT": str(port), "HEADPOSE_SOURCE": "demo", "HEADPOSE_TOKEN": token}
    require(not is_healthy(), "the health check passes with no service")
    command = json.loads(instructions["ENTRYPOINT"][0]) + json.loads(instructions["CMD"][0])
    with subprocess.Popen(command, env=environment, cwd=root) as service:
        try:
            deadline = time.monotonic() + START_SECONDS
            while latest_state(port, token) != "tracking":
                require(service.poll() is None and time.monotonic() < deadline, "no pose came")
                time.sleep(0.2)
            require(is_healthy(), "the health check fails")
            require(latest_state(port, "wrong") is None, "a wrong token was let in")
        finally:
            service.terminate()
    require(service.returncode == 0, f"SIGTERM gave the exit status {service.returncode}")
    require(kernels() == compiled, f"compiled at start: {sorted(kernels() - compiled)}")
    print("The image's steps work.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        check(Path(folder))
