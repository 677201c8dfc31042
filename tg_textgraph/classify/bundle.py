"""A saved classifier: ``model.json``, and the safetensors file that it names.

The arrays go first, under a name made from their checksum, and ``model.json`` is replaced last.
So a save that is cut short leaves the earlier model whole.
"""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load, save

from tg_textgraph._errors import InputError
from tg_textgraph._files import StrPath, atomic_path, check_writable, write_text

FORMAT_VERSION = 1
MANIFEST = "model.json"
CLASSIFIER = "tg_textgraph classifier"
_ARRAYS = re.compile(r"weights-[0-9a-f]{12}\.safetensors")


def write_bundle(folder: StrPath, state: dict[str, Any], kind: str = CLASSIFIER) -> None:
    """Store nested dicts of arrays and JSON values."""
    arrays: dict[str, np.ndarray] = {}

    def strip(part: dict[str, Any], prefix: str) -> dict[str, Any]:
        rest = {}
        for key, value in part.items():
            if isinstance(value, np.ndarray):
                arrays[prefix + key] = np.ascontiguousarray(value)
            else:
                rest[key] = strip(value, f"{prefix}{key}/") if isinstance(value, dict) else value
        return rest

    rest, folder = strip(state, ""), Path(folder).expanduser()
    content = save(arrays)
    checksum = hashlib.sha256(content).hexdigest()
    manifest = {"format": kind, "format_version": FORMAT_VERSION, "sha256": checksum, **rest}
    text = json.dumps(manifest, default=np.generic.item)
    check_destination(folder, kind)
    with atomic_path(folder / _arrays_name(checksum)) as scratch:
        scratch.write_bytes(content)
    write_text(folder / MANIFEST, text)
    for file in folder.iterdir():
        if _ARRAYS.fullmatch(file.name) and file.name != _arrays_name(checksum):
            file.unlink(missing_ok=True)


def check_destination(folder: Path, kind: str = CLASSIFIER) -> None:
    """The folder must be writable, and hold no other program's ``model.json``."""
    check_writable(folder)
    if (folder / MANIFEST).exists():
        with (folder / MANIFEST).open("rb") as file:
            if kind.encode() not in file.read(200):
                raise InputError(
                    f"{folder / MANIFEST} is not a {kind}, and saving would replace it. "
                    "Choose another folder."
                )


def read_bundle(folder: StrPath, kind: str = CLASSIFIER) -> dict[str, Any]:
    path = Path(folder).expanduser() / MANIFEST
    if not path.is_file():
        raise InputError(f"{folder} is not a saved classifier: it holds no {MANIFEST}.")
    try:
        state = json.loads(path.read_bytes())
        found, version, checksum = state["format"], state["format_version"], state["sha256"]
        arrays = path.with_name(_arrays_name(checksum))
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged, or is not a saved classifier.") from error
    if found != kind:
        raise InputError(f"{path} is a {found}, not a {kind}.")
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path} has the format version {version!r}, and this release reads "
            f"version {FORMAT_VERSION}. Upgrade tg_textgraph."
        )
    content = arrays.read_bytes() if arrays.is_file() else b""
    if hashlib.sha256(content).hexdigest() != checksum:
        raise InputError(f"{arrays} is missing or damaged. Copy the whole folder again.")
    for name, array in load(content).items():
        *parents, key = name.split("/")
        part = state
        for parent in parents:
            part = part.setdefault(parent, {})
        part[key] = array
    return state


def _arrays_name(checksum: str) -> str:
    return f"weights-{checksum[:12]}.safetensors"
