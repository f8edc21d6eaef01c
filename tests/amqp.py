"""AMQP frames and oslo.messaging bodies, for faults that a real broker will not produce."""

import json
import struct

PUBLISH, RETURN, DELIVER = 40, 50, 60
HEARTBEAT = b"\x08\0\0\0\0\0\0\xce"


def frame(kind, payload, channel=1):
    return struct.pack("!BHI", kind, channel, len(payload)) + payload + b"\xce"


def frames(body, frame_size=131072, method=PUBLISH, channel=1, exchange=b""):
    return [
        frame(1, struct.pack("!HH2xB", 60, method, len(exchange)) + exchange + bytes(2), channel),
        frame(2, struct.pack("!HHQH", 60, 0, len(body), 0), channel),
        *(frame(3, body[at : at + frame_size], channel) for at in range(0, len(body), frame_size)),
    ]


def published(body, **options):
    return b"".join(frames(body, **options))


def envelope(**message):
    return json.dumps({"oslo.version": "2.0", "oslo.message": json.dumps(message)}).encode()


def oslo(**message):
    return published(envelope(**message))


def call(message_id, method):
    return oslo(
        method=method, args={}, _msg_id=message_id, _reply_q="q", _context_auth_token="s3cret"
    )


def reply(message_id, **fields):
    return oslo(**{"_msg_id": message_id, "result": None, "failure": None, "ending": True} | fields)
