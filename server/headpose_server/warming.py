"""Warming up. A process that has compiled keeps some 90 MB for good, so a child does that part."""

import atexit
import logging
import subprocess
import sys
import threading

from numba.core import event

from headpose.compiling import FIRST_START_NOTICE
from headpose_server.parts import FramePipeline
from headpose_server.settings import Settings

_CHILD = "import sys; from headpose.pipeline import Pipeline; Pipeline(*sys.argv[1:]).warm_up()"

logger = logging.getLogger(__name__)


class _NotCachedError(Exception):
    pass


class _StopCompiling(event.Listener):
    """Stops this thread before it compiles a kernel that a child could put in the cache."""

    def __init__(self) -> None:
        self._thread = threading.current_thread()

    def on_start(self, event: event.Event) -> None:
        if threading.current_thread() is self._thread and event.data["dispatcher"].stats.cache_path:
            raise _NotCachedError

    def on_end(self, event: event.Event) -> None:
        pass


def warm_up(pipeline: FramePipeline, settings: Settings) -> None:
    try:
        with event.install_listener("numba:compile", _StopCompiling()):
            pipeline.warm_up()
    except _NotCachedError:
        logger.info(FIRST_START_NOTICE)
        _fill_cache(settings)
        pipeline.warm_up()


def _fill_cache(settings: Settings) -> None:
    """If the child fails, the service compiles for itself, and reports any error."""
    model = [str(settings.model)] if settings.model else []
    child = subprocess.Popen(
        [sys.executable, "-P", "-c", _CHILD, settings.method, *model],
        stdin=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        # Ctrl-C would end it, and the service would start to compile as it stops.
        start_new_session=True,
    )
    atexit.register(child.kill)
    child.wait()
