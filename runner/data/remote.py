"""Downloads, kept in a cache under their checksum so that they work offline afterwards."""

import hashlib
import http.client
import json
import os
import urllib.error
import urllib.parse
import urllib.request
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from runner.core.errors import InputError
from runner.core.files import write_atomically
from runner.core.redaction import redacted

_TIMEOUT = 30


@dataclass(frozen=True)
class Download:
    raw: bytes
    name: str
    target: str | None = None
    unused: tuple[str, ...] = ()


def _get(url: str, key: str) -> bytes:
    if urllib.parse.urlsplit(url).scheme not in ("http", "https"):
        raise InputError(
            f"{key}: {redacted(url)} is no http or https address. For a file, use `path`."
        )
    try:
        with urllib.request.urlopen(url, timeout=_TIMEOUT) as response:
            return bytes(response.read())
    except urllib.error.HTTPError as error:
        raise InputError(f"{key}: {redacted(url)} answered {error.code} {error.reason}.") from None
    except (OSError, ValueError, http.client.HTTPException) as error:
        cause = error.reason if isinstance(error, urllib.error.URLError) else type(error).__name__
        raise InputError(
            f"{key}: cannot download {redacted(url)} ({cause}), and it is not in the cache. Run "
            "once with a network, or save the file and name it with `path`."
        ) from None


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
    name = PurePosixPath(urllib.parse.unquote(urllib.parse.urlsplit(url).path)).name
    return Download(_checked(url, "sha256", sha256, cache, key), name or "download")


def from_openml(number: int, cache: Path, key: str) -> Download:
    server = os.environ.get("FOLDBOARD_OPENML_URL", "https://www.openml.org").rstrip("/")
    file = cache / f"openml-{number}.json"
    cached = file.is_file()
    text = file.read_bytes() if cached else _get(f"{server}/api/v1/json/data/{number}", key)
    try:
        about = json.loads(text)["data_set_description"]
        url, checksum = about["url"], about["md5_checksum"]
    except (ValueError, KeyError, TypeError):
        file.unlink(missing_ok=True)
        raise InputError(
            f"{key}: OpenML's description of dataset {number} cannot be read."
        ) from None
    raw = _checked(url, "md5", checksum, cache, key)
    if not cached:
        write_atomically(file, text)
    unused: list[str] = []
    for names in (about.get("row_id_attribute"), about.get("ignore_attribute")):
        unused += names.split(",") if isinstance(names, str) else names or []
    return Download(
        raw, f"openml-{number}.arff", about.get("default_target_attribute"), tuple(unused)
    )
