"""Messages between processes. Large arrays travel beside the pickle, not copied into it."""

import pickle
from typing import Any

import cloudpickle

Raw = tuple[bytes, list[bytearray]]
_LARGE = 1 << 16


def send(link: Any, message: Any) -> None:
    large: list[memoryview] = []

    def stays_inside(buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes < _LARGE:
            return True
        large.append(buffer.raw())
        return False

    body = cloudpickle.dumps(message, protocol=5, buffer_callback=stays_inside)
    link.send_bytes(len(large).to_bytes(4, "little") + body)
    for view in large:
        link.send_bytes(view)


def receive_raw(link: Any) -> Raw:
    head = link.recv_bytes()
    return head[4:], [
        bytearray(link.recv_bytes()) for _ in range(int.from_bytes(head[:4], "little"))
    ]


def decode(raw: Raw) -> Any:
    return pickle.loads(raw[0], buffers=raw[1])
