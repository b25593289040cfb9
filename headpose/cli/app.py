"""Gathers the commands, and turns errors into one line and an exit status."""

import logging
import os
import sys
from importlib import import_module
from pkgutil import iter_modules

import typer

from headpose.cli import commands
from headpose.errors import HeadposeError


def build_app() -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback(help="Real-time head pose from depth cameras.")(lambda: None)
    for module in iter_modules(commands.__path__):
        app.command()(getattr(import_module(f"{commands.__name__}.{module.name}"), module.name))
    return app


def main() -> None:
    # Idle BLAS threads spin at start-up, and nothing here is large enough to use them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.basicConfig(format="%(message)s")
    for package in ("headpose", "headpose_server"):
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        build_app()(prog_name="headpose")
    except HeadposeError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        sys.exit(f"error: {place}{error.strerror or error}")
