"""The download of a file, verified by its git blob id."""

import hashlib
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from tg_textgraph.storage.files import atomic_path

_TIMEOUT_SECONDS = 30


def blob_id(content: bytes) -> str:
    """Return the checksum that git gives to a file with this content."""
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def fetch(url: str, path: Path, checksum: str) -> bytes:
    """Return the file's content. Download it to ``path``, unless an intact copy is there."""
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
