"""Settings from flags, the environment or a TOML file, which win in that order."""

import logging
import os
import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from headpose.choices import DEFAULT_SMOOTHING, MAX_SMOOTHING, Method
from headpose.errors import InputError
from headpose.files import read_text
from headpose_server.addresses import normal_host, normal_origin

ENVIRONMENT_PREFIX = "HEADPOSE_"

logger = logging.getLogger(__name__)


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number")
    return value


_Number = BeforeValidator(_not_boolean)


class Settings(BaseModel):
    """The options of `headpose serve`, under the same names."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, str_strip_whitespace=True, coerce_numbers_to_str=True
    )

    source: str = Field("auto", min_length=1)
    loop: bool = False
    host: str = Field("127.0.0.1", min_length=1)
    port: Annotated[int, Field(ge=0, le=65535), _Number] = 8000
    token: str | None = Field(None, repr=False)
    allow_origin: tuple[str, ...] = ()
    allow_host: tuple[str, ...] = ()
    method: Method = Method.FULL
    model: Path | None = None
    smoothing: Annotated[float, Field(ge=0, le=MAX_SMOOTHING), _Number] = DEFAULT_SMOOTHING
    no_track: bool = False
    calibration: str | None = None
    rotate: Annotated[int, _Number] = 0
    mirror: bool = False
    resolution: str | None = None
    fps: Annotated[int | None, Field(ge=1), _Number] = None
    mounting: Path | None = None
    recentre_at_start: bool = False
    opentrack: str | None = None
    vmc: str | None = None
    output: Path | None = None
    overwrite: bool = False

    @field_validator("allow_origin", "allow_host", mode="before")
    @classmethod
    def _split_list(cls, value: Any) -> Any:
        return value.replace(",", " ").split() if isinstance(value, str) else value

    @field_validator("method", mode="before")
    @classmethod
    def _any_case(cls, value: Any) -> Any:
        return value.strip().lower() if isinstance(value, str) else value

    @field_validator("allow_origin")
    @classmethod
    def _origins(cls, origins: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(normal_origin, origins))

    @field_validator("allow_host")
    @classmethod
    def _hosts(cls, hosts: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(normal_host, hosts))

    @field_validator("model", "mounting", "output")
    @classmethod
    def _from_home(cls, path: Path | None) -> Path | None:
        return path and Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own can raise)

    @field_validator("token")
    @classmethod
    def _fits_a_header(cls, token: str | None) -> str | None:
        if token is not None and not (token and all("!" <= letter <= "~" for letter in token)):
            raise ValueError("expected ASCII letters, digits or punctuation, with no spaces")
        return token


def load_settings(flags: Mapping[str, Any], config: Path | None = None) -> Settings:
    """`flags` holds every option of the command; those not given are None, False or empty."""
    given = {
        key: value for key, value in flags.items() if value not in (None, []) and value is not False
    }
    values: dict[str, Any] = {}
    origins: dict[str, str] = {}
    for key, value, origin in (
        *((key, value, f"{config}: {key}") for key, value in _from_file(config).items()),
        *((key, value, ENVIRONMENT_PREFIX + key.upper()) for key, value in _from_environment()),
        *((key, value, "--" + key.replace("_", "-")) for key, value in given.items()),
    ):
        values[key], origins[key] = value, origin
    try:
        return Settings(**values)
    except ValidationError as error:
        problem = error.errors()[0]
        reason = problem["msg"].removeprefix("Value error, ")
        raise InputError(f"{origins[str(problem['loc'][0])]}: {reason}") from None


def _from_file(path: Path | None) -> dict[str, Any]:
    if path is None:
        return {}
    text = read_text(path)
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None
    values = {}
    for written, value in table.items():
        key = written.lower().replace("-", "_")
        if key not in Settings.model_fields:
            nearest = _nearest_key(key)
            hint = f"did you mean {nearest}?" if nearest else "see headpose serve --help"
            raise InputError(f"{path}: unknown key {written!r}; {hint}")
        if key in values:
            raise InputError(f"{path}: {key} is set twice")
        values[key] = value
    return values


def _from_environment() -> list[tuple[str, str]]:
    found = []
    for name, value in os.environ.items():
        key = name.removeprefix(ENVIRONMENT_PREFIX).lower()
        if not name.startswith(ENVIRONMENT_PREFIX) or not value.strip():
            continue
        if key in Settings.model_fields:
            found.append((key, value))
        elif nearest := _nearest_key(key):
            # Not an error: other programs, such as Kubernetes, set variables with this prefix.
            meant = ENVIRONMENT_PREFIX + nearest.upper()
            logger.warning("Ignoring %s: did you mean %s?", name, meant)
    return found


def _nearest_key(key: str) -> str | None:
    return next(iter(get_close_matches(key, Settings.model_fields, n=1, cutoff=0.7)), None)
