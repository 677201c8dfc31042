"""The versions of the stored formats, and the step that brings an old file up to date.

Every reader passes what it has read through :func:`migrate`, and then knows only today's layout.
Where an earlier release computed something in another way, the migrated state says so in plain
settings. A cache is not migrated: its version is part of its name, and it is built again.
"""

from collections.abc import Callable
from typing import Any

from tg_textgraph._errors import DamagedError, InputError

State = dict[str, Any]

#: The kinds of file. The first three are also what those files hold under ``format``.
CLASSIFIER = "tg_textgraph classifier"
CHECKPOINT = "tg_textgraph checkpoint"
BUILDER = "tg_textgraph builder"
TAXONOMY = "tg_textgraph taxonomy"
OUTPUT_RECORD = "tg_textgraph record of outputs"


def current_version(kind: str) -> int:
    """Return the version in which this release writes a kind of file."""
    return 1 + len(_STEPS.get(kind, ()))


def check_version(kind: str, state: State, name: object) -> int:
    """Return the state's version, or raise an error that names the file if it is unknown."""
    found = state["format_version"]
    latest = current_version(kind)
    if str(found) not in map(str, range(1, latest + 1)):
        raise InputError(
            f"{name} has the format version {found!r:.60}, and this release reads up to version "
            f"{latest}. Upgrade tg_textgraph."
        )
    return int(found)


def migrate(kind: str, state: State, name: object) -> State:
    """Return the state in today's layout. Its inner parts may be changed in place."""
    version = check_version(kind, state, name)
    state = dict(state)
    for step in _STEPS.get(kind, [])[version - 1 :]:
        step(state)
    state["format_version"] = current_version(kind)
    return state


def _only_adds(state: State) -> None:
    """Change nothing, for a version that only added keys which a file may leave out."""


def _classifier_to_2(state: State) -> None:
    state["parameters"]["fine_tune"] = None
    state["abstention"] = {}
    state["text_columns"] = []
    state["by_sentence"] = False


def _classifier_to_4(state: State) -> None:
    state["calibration"].pop("held_out", None)
    state["scope"] = None
    state["labels"]["joint_confidence"] = not state["by_sentence"]
    scorer = state["learner"]
    if "graph" not in scorer:  # TextING has no graph of the corpus.
        return
    if "holders" in scorer["graph"]:  # Only the default model's graph has this key.
        _update_word_graph(scorer["graph"])
        scorer["model"] = _by_block(scorer["model"])
    else:
        _state_conventions(scorer["graph"])
        scorer.setdefault("short", False)


def _checkpoint_to_4(state: State) -> None:
    graph = state["graph"]
    # A run that began under version 1 keeps that graph, even if a later release resumed it.
    if graph.get("version", 1) == 1:
        state["defaults"] = {"graph_variance": 0.15, "cost": 1.0}
        state["reads_in_parts"] = False
    else:
        state["defaults"] = {"cost": 1.0, "nb_weight": 0.25, "graph_variance": 0.06}
        state["defaults"]["punctuation"] = graph["options"]["punctuation"]
        state["reads_in_parts"] = True
    _update_word_graph(graph)
    state["model"] = _by_block(state["model"])
    state["evidence"] = state.pop("gates")


def _update_word_graph(graph: State) -> None:
    _state_conventions(graph)
    graph["document_frequency"] = graph.pop("holders")


def _state_conventions(graph: State) -> None:
    """Replace the number of a graph's version by the conventions that it stood for."""
    version = graph.pop("version", 1)
    if version not in (1, 2):
        raise DamagedError(f"its graph has the unknown version {version!r:.60}")
    is_first = version == 1
    graph["conventions"] = {
        "basic_tokens": is_first,
        "short_texts_have_a_lead": is_first,
        "damped_idf": not is_first,
        "unknown_phrases_count": not is_first,
        "any_part_is_usable": not is_first,
        "topic_scaling": "degree" if is_first else "probability",
        "relations_both_ways": False,
    }


def _by_block(weights: State) -> State:
    """Rename the default model's weights from a torch module's parameters to a matrix's blocks."""
    renamed = {}
    for name, block in weights.items():
        kind = "dense" if name == "weight" else name.removeprefix("convs.").removesuffix(".weight")
        renamed[kind] = block
    return renamed


# For each kind, the steps from version 1 to 2, from 2 to 3, and so on.
_STEPS: dict[str, list[Callable[[State], None]]] = {
    CLASSIFIER: [_classifier_to_2, _only_adds, _classifier_to_4],
    CHECKPOINT: [_only_adds, _only_adds, _checkpoint_to_4],
    BUILDER: [_state_conventions],
    TAXONOMY: [_only_adds],
}
