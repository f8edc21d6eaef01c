"""AMQP frames and oslo.messaging bodies, for faults that a real broker will not produce."""

import json
import struct


def _frame(kind, payload):
    return struct.pack("!BHI", kind, 1, len(payload)) + payload + b"\xce"


def published(body, frame_size=131072):
    parts = [_frame(3, body[at : at + frame_size]) for at in range(0, len(body), frame_size)]
    header = struct.pack("!HHQH", 60, 0, len(body), 0)
    return _frame(1, b"\0\x3c\0\x28\0\0\0\0\0") + _frame(2, header) + b"".join(parts)


def oslo(**message):
    return published(
        json.dumps({"oslo.version": "2.0", "oslo.message": json.dumps(message)}).encode()
    )


def call(message_id, method):
    return oslo(
        method=method, args={}, _msg_id=message_id, _reply_q="q", _context_auth_token="s3cret"
    )


def reply(message_id, **fields):
    return oslo(**{"_msg_id": message_id, "result": None, "failure": None, "ending": True} | fields)
