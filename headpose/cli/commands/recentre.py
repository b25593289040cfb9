from pathlib import Path
from typing import Annotated

from typer import Option, echo


def recentre(
    host: Annotated[str | None, Option(help="The service's address. [default: 127.0.0.1]")] = None,
    port: Annotated[int | None, Option(help="The service's port. [default: 8000]")] = None,
    token: Annotated[str | None, Option(help="The service's token, if it needs one.")] = None,
    clear: Annotated[bool, Option("--clear", help="Forget the neutral pose instead.")] = False,
    config: Annotated[
        Path | None, Option(envvar="HEADPOSE_CONFIG", help="The service's settings file.")
    ] = None,
) -> None:
    """Make your present pose the neutral one in a running service. Bind it to a key."""
    from headpose_server.remote import ask
    from headpose_server.settings import load_settings

    settings = load_settings({"host": host, "port": port, "token": token}, config)
    echo(ask(settings, "DELETE" if clear else "POST", "/recentre"))
