"""The search for a model's files in a folder, in the hub's local cache, or on the hub."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from tg_textgraph._errors import InputError, first_line

_TIMEOUT = 10


def expand(name: str) -> str:
    return str(Path(name).expanduser()) if name.startswith("~") else name


def check_reachable(name: str) -> None:
    """Raise an error if one request to the hub fails. Its client would retry for minutes."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    try:
        get_hf_file_metadata(hf_hub_url(name, "config.json"), timeout=_TIMEOUT)
    except Exception as error:  # The client and its HTTP library share no class of errors.
        raise unloadable(name, error) from error


def unloadable(name: str, error: Exception) -> InputError:
    cause = first_line(error) or type(error).__name__
    return InputError(
        f"Could not load the model {name!r} ({cause.rstrip('.')}). Check the name and the "
        "network, or download the model elsewhere and give its folder."
    )


def cached_revision(name: str, revision: str | None) -> str | None:
    from huggingface_hub import try_to_load_from_cache

    found = Path(name).is_dir() or try_to_load_from_cache(name, "config.json", revision=revision)
    return Path(found).parent.name if isinstance(found, str) else None


def find_file(
    name: str, file: str, revision: str | None, download: bool = False
) -> Path | Literal[False] | None:
    """Return a file's path, ``False`` if the model lacks it, or ``None`` if it is not cached."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError

    path: Any = str(Path(name, file))
    if not Path(name).is_dir():
        if download:
            with suppress(EntryNotFoundError):
                hf_hub_download(name, file, revision=revision)
        if (path := try_to_load_from_cache(name, file, revision=revision)) is None:
            return False if download else None
    return Path(path) if isinstance(path, str) and Path(path).is_file() else False


def fetch_first(name: str, files: Sequence[str], revision: str | None) -> Path:
    """Return the path of the first of these files that the model has, preferring local ones."""
    found = [find_file(name, file, revision) for file in files]
    if any(found):
        return next(path for path in found if path)
    if None in found:
        check_reachable(name)
        for file in files:
            if path := find_file(name, file, revision, download=True):
                return path
    raise InputError(f"The model {name!r} lacks its file {files[0]}. Copy the whole model.")


def read_json(name: str, file: str, revision: str | None, download: bool = False) -> Any:
    """Return a file's content, ``{}`` if the model lacks it, or ``None`` if it is not cached."""
    path = find_file(name, file, revision, download)
    if not path:
        return None if path is None else {}
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise unloadable(name, error) from error
