"""The protocol's types: the source of /openapi.json and /schema.json."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic_core import from_json

from headpose.choices import MAX_SMOOTHING, State


class _Schema(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class _Input(_Schema):
    model_config = ConfigDict(extra="forbid")


class Pose(_Schema):
    """X = R X_head + position, with R = Ry(yaw) Rx(pitch) Rz(roll)."""

    position_mm: list[float] = Field(
        min_length=3, max_length=3, description="x right, y down, z forward."
    )
    quaternion: list[float] = Field(min_length=4, max_length=4, description="R as x, y, z, w.")
    yaw_deg: float = Field(description="Positive turns the nose to the image's left.")
    pitch_deg: float = Field(description="Positive lowers the nose.")
    roll_deg: float = Field(description="Positive is clockwise in the image.")


class Head(Pose):
    """A head in the upright, unmirrored camera frame."""

    id: int = Field(description="Stays with a person while they are tracked.")
    confidence: float = Field(ge=0, le=1)
    recentred: Pose | None = Field(None, description="Relative to the neutral pose, if one is set.")
    screen: Pose | None = Field(None, description="Relative to the screen, given --mounting.")


class Message(_Schema):
    """What one frame came to."""

    version: Literal[1]
    frame: int | None = Field(description="Null when no frame lies behind the message.")
    timestamp: float = Field(description="Capture time in seconds, or else the time of sending.")
    state: State
    processing_ms: float = Field(ge=0, description="From the decoded frame to its heads.")
    heads: list[Head] = Field(description="In order of falling confidence.")


class Detail(_Schema):
    """An outcome in plain words."""

    detail: str


class Status(_Schema):
    """How the service is running."""

    source: str
    mode: str = Field(description="Method, tracking and smoothing.")
    smoothing: float
    recentred: bool
    clients: int = Field(description="Connections to /ws/pose.")
    problem: str | None = Field(description="Why no frames are arriving, if none are.")


class Smoothing(_Input):
    smoothing: float = Field(
        ge=0, le=MAX_SMOOTHING, strict=True, description="0 for none; 1 is the default."
    )

    @model_validator(mode="before")
    @classmethod
    def _whatever_the_content_type(cls, body: Any) -> Any:
        """`curl -d` and `fetch` do not label JSON as such, so FastAPI passes it on as bytes."""
        return from_json(body) if isinstance(body, bytes) else body


class PoseQuery(_Input):
    rate: Annotated[float, Field(ge=0.001)] | None = Field(
        None, description="At most this many messages a second."
    )


class CameraQuery(_Input):
    """An upright, unmirrored, undistorted pinhole camera, with the keys of camera.json."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    depth_unit_mm: float = Field(ge=0.001, le=1000, description="Millimetres in one pixel unit.")


class StreamQuery(CameraQuery):
    format: Literal["png", "raw"] = Field("png", description="raw is little-endian uint16 rows.")
    fps: float = Field(30, ge=0.01, le=1000, description="Times the frames that have no timestamp.")


class FrameTime(_Input):
    """A text message that gives the next frame's capture time."""

    timestamp: float = Field(ge=0, le=1e11, description="Seconds.")
