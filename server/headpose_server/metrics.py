"""What /metrics publishes."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.00025, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.033, 0.1, 0.5)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.frames = self._counter("frames", "Frames processed.")
        self.frame_errors = self._counter("frame_errors", "Frames lost to an error.")
        self.output_errors = self._counter("output_errors", "Messages an output could not take.")
        self.camera_losses = self._counter("camera_losses", "Times that the camera went away.")
        self.skipped = self._counter("messages_skipped", "Messages kept from slow clients.")
        self.uploads = self._counter("uploaded_frames", "Uploaded frames processed.")
        self.refused = self._counter("requests_refused", "Refusals over Host, Origin or token.")
        self.clients = self._gauge("clients", "Connections to /ws/pose.")
        self.heads = self._gauge("heads", "Heads in the latest message.")
        self.ready = self._gauge("ready", "1 while frames are arriving.")
        self.processing = self._histogram("processing", "From a decoded frame to its heads.")
        self.delivery = self._histogram("delivery", "From a frame's arrival to the last send.")

    def _counter(self, name: str, meaning: str) -> Counter:
        return Counter(f"headpose_{name}", meaning, registry=self.registry)

    def _gauge(self, name: str, meaning: str) -> Gauge:
        return Gauge(f"headpose_{name}", meaning, registry=self.registry)

    def _histogram(self, name: str, meaning: str) -> Histogram:
        name = f"headpose_{name}_seconds"
        return Histogram(name, meaning, registry=self.registry, buckets=_SECONDS)
