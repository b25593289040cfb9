"""What can be read from the files. docker/check.py runs the image's steps."""

import tomllib
from pathlib import Path

import yaml
from headpose_server.settings import Settings

ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "docker" / "Dockerfile").read_text().splitlines()
SERVICE = yaml.safe_load((ROOT / "docker" / "compose.yaml").read_text())["services"]["headpose"]


def test_the_image_runs_as_a_user_and_exposes_the_default_port():
    assert [line for line in DOCKERFILE if line.startswith("USER")] == ["USER headpose"]
    assert f"EXPOSE {Settings().port}" in DOCKERFILE


def test_compose_publishes_on_loopback_without_privileges():
    assert SERVICE["ports"] == [f"127.0.0.1:{Settings().port}:{Settings().port}"]
    assert not {"privileged", "network_mode", "user"} & set(SERVICE)
    assert (
        ROOT / "docker" / SERVICE["build"]["context"] / SERVICE["build"]["dockerfile"]
    ).is_file()


def test_compose_sets_only_variables_that_the_service_reads():
    assert set(SERVICE["environment"]) <= {f"HEADPOSE_{k.upper()}" for k in Settings.model_fields}


def test_the_build_context_holds_every_package():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    admitted = (ROOT / ".dockerignore").read_text().split()
    assert {"!" + Path(package).parts[0] for package in packages} <= set(admitted)
