"""The assembly of a tree from paths, or from edges between names."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from tg_textgraph._errors import InputError
from tg_textgraph.taxonomy.tree import ROOT, Node, Taxonomy, name_key

Edge = tuple[str, str]

MAX_DEPTH = 20
MAX_SEEDS = 50_000
_MOST_CYCLES = 20


class Entry(NamedTuple):
    """One node, given by its path of names. Its ancestors need no entries of their own."""

    path: tuple[str, ...]
    description: str = ""
    aliases: Sequence[str] = ()


class Seeds(NamedTuple):
    """The tree that could be built from the seeds, all their names, and any problems found.

    Problems are collected, not raised, so that they can be shown with those found in the corpus.
    """

    taxonomy: Taxonomy
    names: list[str]
    problems: list[str]


def from_paths(entries: Iterable[Entry]) -> Seeds:
    root = Node(ROOT)
    nodes: dict[tuple[int, str], Node] = {}
    for path, description, aliases in entries:
        node = root
        path = path[1:] if path[:1] == (ROOT,) else path
        check_depth(len(path))
        for name in path:
            if not name_key(name):
                raise InputError(f"A seed under {node.name!r} has no name.")
            if (key := (id(node), name_key(name).rstrip("."))) not in nodes:
                node.children.append(nodes.setdefault(key, Node(name)))
            node = nodes[key]
        if len(nodes) > MAX_SEEDS:
            raise InputError(f"There are more than {MAX_SEEDS:,} seeds.")
        node.description = node.description or description
        node.aliases = list(dict.fromkeys([*node.aliases, *aliases]))
    if not nodes:
        raise InputError("There are 0 seeds. Give at least one.")
    return Seeds(Taxonomy(root), [node.name for node in nodes.values()], [])


def from_edges(
    edges: Iterable[Edge], about: Mapping[str, Entry] | None = None, add_roots: bool = False
) -> Seeds:
    """Return the seeds that these ``(parent, child)`` edges describe.

    A name with several parents appears under each, with its whole subtree. An edge from ``""`` only
    mentions its child. ``about`` has descriptions and aliases, by :func:`key`. With ``add_roots``,
    such a child becomes a first-layer topic, and so does every parent that has no parent itself.
    """
    names = {ROOT: ROOT}
    children = dict[str, dict[str, None]]()
    parents: dict[str, dict[str, None]] = {}
    for parent, child in _with_roots(list(edges)) if add_roots else edges:
        if not key(child):
            raise InputError(f"A seed under {parent!r} has no name.")
        for name in filter(None, (parent, child)):
            names.setdefault(key(name), name)
        if parent and not parent == child == ROOT:
            children.setdefault(key(parent), {})[key(child)] = None
            if key(parent) != key(child):
                parents.setdefault(key(child), {})[key(parent)] = None
    problems = [
        f"These seeds form a cycle: {' > '.join(names[k] for k in cycle)}."
        for cycle in find_cycles(parents)
    ]
    orphans = [name for k, name in names.items() if k != ROOT and k not in parents]
    problems += [
        f"{name!r} has no parent. List it after {ROOT} or another seed."
        for name in orphans[:_MOST_CYCLES]
    ]

    def below(keys: tuple[str, ...]) -> Iterator[Entry]:
        for child in children.get(keys[-1], ()):
            if child not in keys[:-1] and child != ROOT:
                path = tuple(names[k] for k in (*keys[1:], child))
                yield (about or {}).get(child, Entry(()))._replace(path=path)
                if child != keys[-1]:
                    yield from below((*keys, child))

    if problems and ROOT not in children:
        raise InputError(" ".join(problems))
    return Seeds(from_paths(below((ROOT,))).taxonomy, list(names.values())[1:], problems)


def _with_roots(edges: Sequence[Edge]) -> Iterator[Edge]:
    children = {ROOT, "", *(key(child) for parent, child in edges if key(child) != key(parent))}
    for parent, child in edges:
        if key(parent) not in children:
            yield ROOT, parent
        if child:
            yield parent or ROOT, child


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise InputError(f"The seeds are nested more than {MAX_DEPTH} levels deep.")


def find_cycles(parents: Mapping[str, Mapping[str, None]]) -> list[list[str]]:
    remaining = {name: dict(above) for name, above in parents.items()}
    cycles = list[list[str]]()
    while len(cycles) < _MOST_CYCLES:
        try:
            TopologicalSorter(remaining).prepare()
        except CycleError as error:
            cycles.append(cycle := error.args[1])
            del remaining[cycle[1]][cycle[0]]
        else:
            break
    return cycles


def key(name: str) -> str:
    """Return a name's :func:`name_key`. Only "ROOT" in capitals names the root."""
    return ROOT if name == ROOT else name_key(name)
