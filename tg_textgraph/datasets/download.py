"""Fetching a file whose git blob id is known."""

import hashlib
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from tg_textgraph.storage.files import atomic_path

_TIMEOUT_SECONDS = 30


def blob_id(content: bytes) -> str:
    """The checksum that git gives a file."""
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def fetch(url: str, path: Path, checksum: str) -> bytes:
    """The file's content: from ``path`` if it is whole there, else downloaded to ``path``."""
    if path.is_file() and blob_id(content := path.read_bytes()) == checksum:
        return content
    try:
        with urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            content = response.read()
    except (OSError, HTTPException) as error:
        raise ConnectionError(f"Could not download {url} ({error}).") from error
    if blob_id(content) != checksum:
        raise ConnectionError(f"What came from {url} does not have the checksum {checksum}.")
    with atomic_path(path) as scratch:
        scratch.write_bytes(content)
    return content
