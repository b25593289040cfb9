"""The Virtual Motion Capture protocol, OSC over UDP, which drives avatars."""

from pythonosc.osc_message_builder import build_msg

from headpose.geometry.head import Vector
from headpose.outputs.files import Message
from headpose.outputs.following import Follower
from headpose.outputs.udp import UdpSender
from headpose.tracking.recentre import moved

DEFAULT_PORT = 39539

# Receivers apply a bone's position, so the head gets a typical avatar's offset from its neck bone.
HEAD_BONE_METRES = (0.0, 0.08, 0.0)

_UNTURNED = (0.0, 0.0, 0.0, 1.0)
_LOADED = build_msg("/VMC/Ext/OK", 1).dgram


class VmcOutput:
    """Turns the head bone, and moves the avatar's root as the neck moves from where it began.

    Unity's axes (the avatar's right, up, forward) are all opposite to the head frame's, so
    positions change sign and quaternions stay as they are.
    """

    def __init__(self, address: str) -> None:
        self._sender = UdpSender(address, DEFAULT_PORT)
        self._follower = Follower()
        self._origins: dict[str, Vector] = {"recentred": (0.0, 0.0, 0.0)}

    def send(self, message: Message) -> None:
        if pose := self._follower.follow(message):
            origin = self._origins.setdefault(self._follower.reference, pose.position_mm)
            root = [mm / 1000 for mm in moved(origin, pose.position_mm, -1)]
            self._sender.send(_LOADED)
            self._send_transform("/VMC/Ext/Root/Pos", "root", *root, *_UNTURNED)
            self._send_transform("/VMC/Ext/Bone/Pos", "Head", *HEAD_BONE_METRES, *pose.quaternion)

    def close(self) -> None:
        self._sender.close()

    def _send_transform(self, address: str, name: str, *values: float) -> None:
        self._sender.send(build_msg(address, [name, *map(float, values)]).dgram)
