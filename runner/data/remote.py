"""Downloads, kept in a cache under their checksum so that they work offline afterwards."""

import hashlib
import http.client
import json
import os
import time
import urllib.error
import urllib.parse
import urllib.request
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from runner.core.errors import InputError
from runner.core.files import write_atomically
from runner.core.redaction import redacted
from runner.data.unpacking import read_within_limit

_TIMEOUT = 30
_PAUSES = (0.5, 1, 2)
"""Seconds before each new try, when a server is busy or at fault."""


@dataclass(frozen=True)
class Download:
    """A file's content, and what its source says of its columns."""

    raw: bytes
    name: str
    targets: tuple[str, ...] = ()
    unused: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def target(self) -> str | None:
        return next(iter(self.targets), None)


def _get(url: str, key: str) -> bytes:
    if url.partition("://")[0].lower() not in ("http", "https"):
        raise InputError(
            f"{key}: {redacted(url)} is no http or https address. For a file, use `path`."
        )
    pauses = list(_PAUSES)
    while True:
        try:
            with urllib.request.urlopen(url, timeout=_TIMEOUT) as response:
                return read_within_limit(response, f"{key}: {redacted(url)}")
        except InputError:
            raise
        except urllib.error.HTTPError as error:
            if not pauses or (error.code < 500 and error.code != 429):
                raise InputError(
                    f"{key}: {redacted(url)} answered {error.code} {_reason(error)}."
                ) from None
            time.sleep(pauses.pop(0))
        except (OSError, ValueError, http.client.HTTPException) as error:
            cause = (
                error.reason if isinstance(error, urllib.error.URLError) else type(error).__name__
            )
            raise InputError(
                f"{key}: cannot download {redacted(url)} ({cause}), and it is not in the "
                "cache. Run once with a network, or save the file and name it with `path`."
            ) from None


def _reason(error: urllib.error.HTTPError) -> str:
    """OpenML answers 412 to any request that it refuses, and says why in the body."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        about = json.loads(error.read(10_000))["error"]
        parts = [about["message"], about.get("additional_information")]
        return f"{error.reason}: {'. '.join(str(part).rstrip('.') for part in parts if part)}"
    return str(error.reason)


def _checked(url: str, algorithm: str, expected: str | None, cache: Path, key: str) -> bytes:
    expected = (expected or "").lower()
    file = cache / f"{algorithm}-{expected}"
    if expected.isalnum() and file.is_file():
        raw = file.read_bytes()
        if hashlib.new(algorithm, raw).hexdigest() == expected:
            return raw
    raw = _get(url, key)
    actual = hashlib.new(algorithm, raw).hexdigest()
    if not expected:
        raise InputError(
            f"{key}: a url needs its checksum, so that a changed file is noticed. If this is the "
            f"right file, add {algorithm}={actual}"
        )
    if actual != expected:
        raise InputError(
            f"{key}: the {algorithm} of {redacted(url)} is {actual}, not {expected}. The file has "
            "changed, or the download was cut short."
        )
    write_atomically(file, raw)
    return raw


def from_url(url: str, sha256: str | None, cache: Path, key: str) -> Download:
    raw = _checked(url, "sha256", sha256, cache, key)
    name = PurePosixPath(urllib.parse.unquote(urllib.parse.urlsplit(url).path)).name
    return Download(raw, name or "download")


def from_openml(number: int, cache: Path, key: str) -> Download:
    server = os.environ.get("FOLDBOARD_OPENML_URL", "https://www.openml.org").rstrip("/")
    file = cache / f"openml-{number}.json"
    cached = file.is_file()
    text = file.read_bytes() if cached else _get(f"{server}/api/v1/json/data/{number}", key)
    try:
        about = json.loads(text)["data_set_description"]
        url, checksum = about["url"], about["md5_checksum"]
    except ValueError, KeyError, TypeError:
        file.unlink(missing_ok=True)
        raise InputError(
            f"{key}: OpenML's description of dataset {number} cannot be read."
        ) from None
    raw = _checked(url, "md5", checksum, cache, key)
    if not cached:
        write_atomically(file, text)
    targets = _names(about.get("default_target_attribute"))
    unused = _names(about.get("row_id_attribute")) + _names(about.get("ignore_attribute"))
    notes = [f"OpenML's {word}: {about[word]}" for word in ("warning", "error") if about.get(word)]
    if (status := about.get("status", "active")) != "active":
        notes.append(f"OpenML lists dataset {number} as {status}, so it may have known faults.")
    return Download(raw, f"openml-{number}.arff", targets, unused + targets, tuple(notes))


def _names(value: Any) -> tuple[str, ...]:
    """OpenML gives several names as a list, or with commas between them."""
    names = value.split(",") if isinstance(value, str) else value or []
    return tuple(name.strip().strip("\"'") for name in names if name.strip())
