"""Hashes, from which the keys of the store are made."""

import hashlib

import numpy as np


def digest(*parts: object) -> str:
    """A hash of arrays, bytes and values whose repr is stable."""
    hashed = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hashed.update(f"{part.dtype.str}{part.shape}".encode())
            hashed.update(np.ascontiguousarray(part).data)
        else:
            data = part if isinstance(part, bytes) else ascii(part).encode()
            hashed.update(b"%d:" % len(data) + data)
    return hashed.hexdigest()[:32]
