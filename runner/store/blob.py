"""The byte format of all that is stored: a version, a checksum, and MessagePack. No pickle."""

import zlib
from dataclasses import fields
from typing import Any

import msgspec
import numpy as np

from runner.core.arrays import Array
from runner.core.fit import PREDICTIONS, Fit, FitInfo, Predicted
from runner.core.fold import Fold
from runner.store import migrations

FORMAT = 2
MAGIC = b"FOLDBOARD"
_START = len(MAGIC) + 5


class Damaged(ValueError):
    """Stored bytes fail their checksum."""


def _encode(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "biuf":
        raise NotImplementedError(type(value))
    header = msgspec.msgpack.encode((value.dtype.str, value.shape))
    return msgspec.msgpack.Ext(1, bytes([len(header)]) + header + value.tobytes())


def _decode(_: int, data: memoryview) -> Array:
    kind, shape = msgspec.msgpack.decode(data[1 : 1 + data[0]])
    return np.frombuffer(data[1 + data[0] :], kind).reshape(shape).copy()


_ENCODER = msgspec.msgpack.Encoder(enc_hook=_encode)
_DECODER = msgspec.msgpack.Decoder(ext_hook=_decode)


def _checksum(key: str, body: bytes | memoryview) -> bytes:
    # It covers the key too, so that a sound entry under the wrong name counts as damaged.
    return zlib.crc32(body, zlib.crc32(key.encode())).to_bytes(4, "little")


def pack(key: str, value: Any) -> bytes:
    body = _ENCODER.encode(value)
    return MAGIC + bytes([FORMAT]) + _checksum(key, body) + body


def format_of(blob: bytes) -> int:
    return blob[len(MAGIC)]


def is_sound(key: str, blob: bytes) -> bool:
    return (
        blob.startswith(MAGIC)
        and blob[_START - 4 : _START] == _checksum(key, memoryview(blob)[_START:])
        and 1 <= format_of(blob) <= FORMAT
    )


def unpack(key: str, blob: bytes) -> Any:
    if not is_sound(key, blob):
        raise Damaged(key)
    return _DECODER.decode(memoryview(blob)[_START:])


def pack_fit(key: str, fit: Fit) -> bytes:
    return pack(key, (fit.info, fit.outputs))


def unpack_fit(key: str, blob: bytes) -> Fit:
    content = unpack(key, blob)
    info, outputs = migrations.fit_from_1(content) if format_of(blob) == 1 else content
    predictions = {name: Predicted(**outputs[name]) for name in outputs.keys() & PREDICTIONS}
    return Fit(msgspec.convert(info, FitInfo), outputs | predictions)


def folds_from(values: list[dict[str, Any]]) -> list[Fold]:
    return [Fold(**value) for value in values]


def folds_to(folds: list[Fold]) -> list[dict[str, Any]]:
    return [{field.name: getattr(fold, field.name) for field in fields(Fold)} for fold in folds]
