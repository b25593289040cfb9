"""opentrack's "UDP over network" input, which reaches TrackIR and FreeTrack games."""

import struct

from headpose.geometry.head import yaw_pitch_roll
from headpose.outputs.files import Message
from headpose.outputs.following import Follower
from headpose.outputs.udp import UdpSender

DEFAULT_PORT = 4242
_PACKET = struct.Struct("<6d")


class OpentrackOutput:
    """Centimetres to the user's left, up and back; degrees right, up and to the left shoulder."""

    def __init__(self, address: str) -> None:
        self._sender = UdpSender(address, DEFAULT_PORT)
        self._follower = Follower()

    def send(self, message: Message) -> None:
        # With no head nothing is sent: opentrack holds the last pose, and centres on the first.
        if pose := self._follower.follow(message):
            x, y, z = pose.position_mm
            yaw, pitch, roll = yaw_pitch_roll(pose.quaternion)
            self._sender.send(_PACKET.pack(x / 10, -y / 10, z / 10, yaw, -pitch, roll))

    def close(self) -> None:
        self._sender.close()
