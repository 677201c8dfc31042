"""A saved classifier: ``model.json``, and the safetensors file that it names.

The arrays go first, under a name that is never used again, and ``model.json`` is replaced last.
So a save that is cut short leaves the earlier model whole, and of two at once, one wins whole.
"""

import hashlib
import json
import re
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Any

from tg_textgraph._errors import InputError, is_list_of
from tg_textgraph._files import StrPath
from tg_textgraph.storage.damage import reporting_damage
from tg_textgraph.storage.files import atomic_path, check_writable
from tg_textgraph.storage.migrate import CLASSIFIER, check_version, current_version, migrate

MANIFEST = "model.json"
_ARRAYS = re.compile(r"weights-[0-9a-f]{12}\.safetensors")


def write_bundle(folder: StrPath, state: dict[str, Any], kind: str = CLASSIFIER) -> None:
    """Write nested dicts of arrays and JSON values to a folder, as a bundle of this kind."""
    import numpy as np  # The command's --help imports this module.
    from safetensors.numpy import save

    arrays: dict[str, np.ndarray] = {}

    def strip(part: dict[str, Any], prefix: str) -> dict[str, Any]:
        rest = {}
        for key, value in part.items():
            if isinstance(value, np.ndarray):
                arrays[prefix + key] = np.ascontiguousarray(value)
            else:
                rest[key] = strip(value, f"{prefix}{key}/") if isinstance(value, dict) else value
        return rest

    rest = strip(state, "")
    folder = Path(folder).expanduser()
    content = save(arrays)
    name = f"weights-{secrets.token_hex(6)}.safetensors"
    head = {"format": kind, "format_version": current_version(kind), "weights": name}
    head["sha256"] = hashlib.sha256(content).hexdigest()
    text = json.dumps(head | rest, default=np.generic.item)
    check_destination(folder, kind)
    try:
        # The unfinished manifest tells other savers that these arrays are about to be used.
        with atomic_path(folder / MANIFEST) as manifest:
            manifest.write_text(text, encoding="utf-8")
            with atomic_path(folder / name) as scratch:
                scratch.write_bytes(content)
    finally:
        _remove_unused_arrays(folder)


def check_destination(folder: Path, kind: str = CLASSIFIER) -> None:
    """Raise an error if the folder cannot be written, or has a ``model.json`` of another kind."""
    check_writable(folder)
    if (folder / MANIFEST).exists() and kind not in _start_of(folder / MANIFEST):
        raise InputError(
            f"{folder / MANIFEST} is not a {kind}, and saving would replace it. "
            "Choose another folder."
        )


def read_manifest(folder: StrPath, kind: str = CLASSIFIER) -> dict[str, Any]:
    """Return a bundle's ``model.json`` as it is stored, without reading the arrays."""
    path = Path(folder).expanduser() / MANIFEST
    if not path.is_file():
        raise InputError(f"{folder} is not a saved classifier: it holds no {MANIFEST}.")
    try:
        state = json.loads(path.read_bytes())
        found = state["format"]
        if found == kind:
            check_version(kind, state, path)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is damaged, or is not a saved classifier.") from error
    if found != kind:
        raise InputError(f"{path} is a {found}, not a {kind}.")
    if not _ARRAYS.fullmatch(str(state.get("weights"))):
        raise InputError(f"{path} is damaged: it names no file of weights.")
    if not is_list_of(state.get("text_columns", []), str):
        raise InputError(f"{path} is damaged: its text columns are not names.")
    return state


def read_bundle(folder: StrPath, kind: str = CLASSIFIER) -> dict[str, Any]:
    """Return the state that :func:`write_bundle` stored, migrated to today's layout."""
    from safetensors.numpy import load

    state = read_manifest(folder, kind)
    path = Path(folder).expanduser() / MANIFEST
    arrays = path.with_name(state["weights"])
    content = arrays.read_bytes() if arrays.is_file() else b""
    if hashlib.sha256(content).hexdigest() != state.get("sha256"):
        raise InputError(f"{arrays} is missing or damaged. Copy the whole folder again.")
    for name, array in load(content).items():
        *parents, key = name.split("/")
        part = state
        for parent in parents:
            if not isinstance(part := part.setdefault(parent, {}), dict):
                raise InputError(f"{path} is damaged: {parent} is not an object.")
        part[key] = array
    with reporting_damage(folder):
        return migrate(kind, state, path)


def file_names(folder: Path) -> list[str]:
    """Return the names of the manifest in a folder, and of the arrays beside it that it uses."""
    named = _ARRAYS.findall((folder / MANIFEST).read_text(encoding="latin-1"))
    return [MANIFEST, *(name for name in named if (folder / name).is_file())]


def _start_of(manifest: Path) -> str:
    with suppress(FileNotFoundError, IsADirectoryError), manifest.open(encoding="latin-1") as file:
        return file.read(200)
    return ""


def _remove_unused_arrays(folder: Path) -> None:
    """Delete the arrays that no manifest names, whether it is finished or still being written.

    The unfinished manifests are read first, so that one which is renamed meanwhile is still seen.
    """
    found = {path.name for path in folder.iterdir() if _ARRAYS.fullmatch(path.name)}
    unfinished = (folder / MANIFEST).resolve().parent.glob(".*.part")
    for manifest in [*unfinished, folder / MANIFEST]:
        found -= set(_ARRAYS.findall(_start_of(manifest)))
    for name in found:
        (folder / name).unlink(missing_ok=True)
