"""What one frame came to, and the message that publishes it."""

from dataclasses import dataclass
from typing import Any

from headpose.choices import State
from headpose.geometry import Head

MESSAGE_VERSION = 1


@dataclass(frozen=True, slots=True)
class Result:
    """`frame` is None when no frame lies behind it. `heads` is in order of falling confidence."""

    frame: int | None
    timestamp: float
    state: State
    processing_ms: float
    heads: list[Head]

    def as_message(self) -> dict[str, Any]:
        return {
            "version": MESSAGE_VERSION,
            "frame": self.frame,
            "timestamp": round(self.timestamp, 6),
            "state": self.state.value,
            "processing_ms": round(self.processing_ms, 3),
            "heads": [head.as_dict() for head in self.heads],
        }
