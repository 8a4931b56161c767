"""The store: fits, folds and figures under their keys. Any of it can be made again."""

import os
from collections.abc import Iterable
from pathlib import Path

import msgspec

from runner.core.files import write_atomically, writing
from runner.store import blob

DEFAULT = "outputs/.store"


class Claim(msgspec.Struct):
    """The entries that one run uses, which `prune` leaves alone while the run is kept."""

    folder: str
    """Relative to the store, so that a project can be moved as a whole."""
    keys: list[str]
    """Of entries, or `FOLDER/*` for all in a folder."""
    finished: bool


class Store:
    """A folder of entries, which several runs may read and write at once."""

    def __init__(self, root: str | Path) -> None:
        self.root = Path(root).absolute()
        # "v1" is the layout of the folders. Each entry carries its own format.
        self.entries = self.root / "v1" / "entries"
        self.claims = self.root / "v1" / "claims"
        self.downloads = self.root / "downloads"
        self.written = self.root / "written"

    def get(self, key: str) -> bytes | None:
        """None for an entry that is missing or damaged."""
        try:
            with open(os.path.join(self.entries, key), "rb", buffering=0) as stream:
                data = stream.read()
        except OSError:
            return None
        return data if blob.is_sound(key, data) else None

    def put(self, key: str, data: bytes) -> None:
        write_atomically(self.entries / key, data)

    def secret(self) -> bytes:
        """Random, made once, and never copied into a run's folder."""
        file = self.root / "secret"
        if not file.is_file():
            write_atomically(file, os.urandom(16))
        with writing(file):
            return file.read_bytes()

    def claim(self, run_id: str, folder: Path, keys: Iterable[str], finished: bool) -> None:
        try:
            place = os.path.relpath(folder.resolve(), self.root.resolve())
        except ValueError:  # On another drive.
            place = str(folder)
        claim = Claim(place, list(keys), finished)
        write_atomically(self.claims / f"{run_id}.json", msgspec.json.encode(claim))

    def claimed(self, run_id: str) -> list[str]:
        claim = self.read_claim(self.claims / f"{run_id}.json")
        return claim.keys if claim else []

    def read_claim(self, file: Path) -> Claim | None:
        try:
            return msgspec.json.decode(file.read_bytes(), type=Claim)
        except OSError, msgspec.DecodeError:
            return None
