"""A taxonomy, and its JSON form."""

import json
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from tg_textgraph._errors import InputError, is_list_of, listing
from tg_textgraph._files import StrPath, join_cell
from tg_textgraph.storage.files import write_csv, write_text
from tg_textgraph.taxonomy.io.skos import to_turtle
from tg_textgraph.text.corpus import PATH_SEPARATOR, fold

if TYPE_CHECKING:
    from torch_geometric.data import Data

FORMAT_VERSION = 2
ROOT = "ROOT"


#: A node's name if no other has it, its path as ``"A > B"`` or as a tuple, or the node itself.
Place: TypeAlias = "str | Sequence[str] | Node"


def name_key(name: str) -> str:
    """Equal for names that differ only in letter case, underscores or spacing."""
    return " ".join(fold(name).replace("_", " ").split())


def path_key(path: str | Sequence[str]) -> str:
    joined = path if isinstance(path, str) else ">".join(path)
    return ">".join(map(name_key, joined.split(">")))


@dataclass(frozen=True)
class Evidence:
    """A sentence of the corpus, the id of its document, and the character spans of its terms."""

    text: str
    document: str
    spans: list[list[int]]


@dataclass
class Node:
    """One topic.

    Attributes:
        name: A seed's is spelled as the user spelled it.
        seed: Whether the user put it here, or accepted it.
        score: For an added node, the probability that it belongs under its parent.
        terms: Its cluster, starting with the corpus's spelling of its name.
        evidence: Sentences that support it: first those that also mention its parent.
        description: What the topic covers, in the user's words.
        aliases: Its other names. Like the description, they guide growth and filing.
    """

    name: str
    seed: bool = True
    score: float | None = None
    terms: list[str] = field(default_factory=list)
    evidence: list[Evidence] = field(default_factory=list)
    children: list["Node"] = field(default_factory=list)
    description: str = ""
    aliases: list[str] = field(default_factory=list)

    def descendants(self) -> Iterator["Node"]:
        """Every node below this one, parents first."""
        for child in self.children:
            yield child
            yield from child.descendants()


@dataclass
class Taxonomy:
    """A tree of topics. Iterating gives every node but the root, parents first.

    ``taxonomy["A > B"]`` finds a node by its path, or by the end of it if that is enough, in any
    letter case. The edits take a node in the same way. ``print`` draws the tree.

    Attributes:
        root: The parent of the first-layer topics.
        root_terms: Terms that the corpus uses for what the first-layer topics have in common.
        rejected: Names that growth never adds.

    Example:
        >>> print(Taxonomy(Node("ROOT", children=[Node("fish", children=[Node("tuna")])])))
        ROOT
        └── fish  *
            └── tuna  *
    """

    root: Node
    root_terms: list[str] = field(default_factory=list)
    rejected: list[str] = field(default_factory=list)

    def __iter__(self) -> Iterator[Node]:
        return self.root.descendants()

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __contains__(self, place: Place) -> bool:
        return bool(self._find(place))

    def __getitem__(self, place: Place) -> Node:
        if not (found := self._find(place)):
            raise KeyError(f"The taxonomy has no node {place!r}.")
        if len(found) > 1:
            paths = listing(PATH_SEPARATOR.join(path) for path, _ in found)
            raise KeyError(f"Several nodes are called {place!r}. Choose among {paths}.")
        return found[0][1]

    def _find(self, place: Place) -> list[tuple[tuple[str, ...], Node]]:
        if place is self.root or place == self.root.name:
            return [((), self.root)]
        if isinstance(place, Node):
            return [(path, node) for path, node in self.paths() if node is place]
        found = self.index().get(path_key(place), [])
        return found or [((), self.root)] * (path_key(place) == path_key(self.root.name))

    def index(self) -> dict[str, list[tuple[tuple[str, ...], Node]]]:
        """The nodes by ``path_key`` of every ending of their paths. A whole path wins."""
        found: dict[str, list[tuple[tuple[str, ...], Node]]] = {}
        for path, node in (paths := self.paths()):
            for start in range(1, len(path)):
                found.setdefault(path_key(path[start:]), []).append((path, node))
        return found | {path_key(path): [(path, node)] for path, node in paths}

    def paths(self) -> list[tuple[tuple[str, ...], Node]]:
        """Every node but the root, parents first, with the names that lead to it."""

        def below(node: Node, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Node]]:
            for child in node.children:
                yield (*path, child.name), child
                yield from below(child, (*path, child.name))

        return list(below(self.root, ()))

    def labels(self) -> list[str]:
        """For each node in order, its name or, if another has the same, its path."""
        counts = Counter(name_key(node.name) for node in self)
        return [
            node.name
            if counts[name_key(node.name)] == 1 and node.name != ROOT
            else PATH_SEPARATOR.join(path)
            for path, node in self.paths()
        ]

    def accept(self, place: Place) -> None:
        """Make a node a seed, so that the next run keeps it and learns from it."""
        node = self._topic(place)
        node.seed, node.score = True, None

    def reject(self, place: Place) -> None:
        """Remove a node and all below it. Growth never adds its name again."""
        self._detach(node := self._topic(place))
        self.rejected = list(dict.fromkeys([*self.rejected, node.name, *node.aliases]))

    def rename(self, place: Place, name: str) -> None:
        """The old name becomes an alias, and the node is accepted."""
        node = self._topic(place)
        if not name_key(name):
            raise InputError("A topic needs a name.")
        _check_free(self._parent(node), node, name)
        node.name, node.aliases = name, _other_names(name, [*node.aliases, node.name])
        self.accept(node)

    def move(self, place: Place, parent: Place) -> None:
        """Put a node, with all below it, under another or under ``"ROOT"``, and accept it."""
        node, target = self._topic(place), self[parent]
        _check_outside(target, node)
        _check_free(target, node, node.name)
        self._detach(node)
        target.children.append(node)
        self.accept(node)

    def merge(self, place: Place, into: Place) -> None:
        """Another node takes this one's children and terms, and its name as an alias."""
        node, target = self._topic(place), self._topic(into)
        _check_outside(target, node)
        self._detach(node)
        _absorb(target, node)
        self.accept(target)

    def _topic(self, place: Place) -> Node:
        if (node := self[place]) is self.root:
            raise InputError("The root is no topic, and cannot be edited.")
        return node

    def _parent(self, node: Node) -> Node:
        return next(parent for parent, child in self.edges() if child is node)

    def _detach(self, node: Node) -> None:
        parent = self._parent(node)
        parent.children = [child for child in parent.children if child is not node]

    def __str__(self) -> str:
        """The tree, for a terminal. Seeds carry a star, and added nodes their score."""
        return self.outline(lambda node: "*" if node.score is None else f"{node.score:.2f}")

    def outline(self, mark: Callable[[Node], str]) -> str:
        """The tree, with a mark of your own after each name."""

        def lines(node: Node, indent: str) -> Iterator[str]:
            for child in node.children:
                last = child is node.children[-1]
                name = child.name if child.name.isprintable() else repr(child.name)
                yield f"{indent}{'└' if last else '├'}── {name}  {mark(child)}"
                yield from lines(child, indent + ("    " if last else "│   "))

        return "\n".join([self.root.name, *lines(self.root, "")])

    def edges(self) -> list[tuple[Node, Node]]:
        """Every ``(parent, child)``, those of the root included."""
        return [(parent, child) for parent in (self.root, *self) for child in parent.children]

    def level(self, depth: int) -> list[Node]:
        """The nodes at one depth. The first-layer topics have depth 1."""
        nodes = [self.root]
        for _ in range(depth):
            nodes = [child for node in nodes for child in node.children]
        return nodes

    def to_dict(self) -> dict[str, Any]:
        """What :meth:`save` writes."""
        return {"format_version": FORMAT_VERSION, **asdict(self)}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Taxonomy":
        """The reverse of :meth:`to_dict`."""

        def node(fields: Mapping[str, Any]) -> Node:
            if unknown := sorted(set(fields) - set(Node.__dataclass_fields__)):
                raise InputError(f"A node has the unknown keys {listing(unknown)}. Remove them.")
            made = Node(**fields)
            if wrong := [name for name, right in _checks(made).items() if not right]:
                raise InputError(f"The node {made.name!r:.60} has the wrong kind of {wrong[0]}.")
            made.evidence = [Evidence(**entry) for entry in fields.get("evidence", [])]
            made.children = [node(child) for child in fields.get("children", [])]
            return made

        try:
            if str(stored["format_version"]) not in map(str, range(1, FORMAT_VERSION + 1)):
                raise InputError(
                    f"It has format version {stored['format_version']}, and this release reads "
                    f"up to version {FORMAT_VERSION}. Upgrade tg-textgraph."
                )
            lists = [stored.get(name, []) for name in ("root_terms", "rejected")]
            if not all(is_list_of(names, str) for names in lists):
                raise InputError("Its root_terms and rejected must be lists of names.")
            return cls(node(stored["root"]), *map(list, lists))
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"It is not a saved taxonomy ({error!r}).") from error

    def save(self, path: StrPath) -> None:
        """Write JSON that :meth:`load` reads back."""
        write_text(path, json.dumps(self.to_dict(), ensure_ascii=False, indent=1))

    @classmethod
    def load(cls, path: StrPath) -> "Taxonomy":
        """Open a ``taxonomy.json``."""
        try:
            return cls.from_dict(json.loads(Path(path).expanduser().read_bytes()))
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} cannot be loaded: {error}") from error

    def save_csv(self, path: StrPath) -> None:
        """Write one row per edge: ``parent,child,seed,score,terms,path,description,aliases``."""
        header = "parent", "child", "seed", "score", "terms", "path", "description", "aliases"
        rows, paths = [], {id(node): PATH_SEPARATOR.join(path) for path, node in self.paths()}
        for parent, child in self.edges():
            seed, score = str(child.seed).lower(), "" if child.score is None else child.score
            own = paths[id(child)], child.description, join_cell(child.aliases)
            rows.append((parent.name, child.name, seed, score, "; ".join(child.terms), *own))
        write_csv(path, [header, *rows])

    def save_skos(
        self, path: StrPath, base: str = "urn:taxonomy:", *, evidence: bool = False
    ) -> None:
        """Write a SKOS concept scheme in Turtle. Each concept's IRI starts with ``base``.

        The file quotes no document, unless ``evidence`` asks for the sentences as examples.
        """
        write_text(path, to_turtle(self.to_dict()["root"], base, self.labels(), evidence))

    def to_data(self) -> "Data":
        """A PyG graph with edges from parents to children. Node 0 is the root.

        Nodes have ``name``, ``seed`` and their number as ``x``. ``edge_weight`` is the child's
        score, or 1 for a seed.
        """
        import torch
        from torch_geometric.data import Data

        nodes, edges = [self.root, *self], self.edges()
        number = {id(node): i for i, node in enumerate(nodes)}
        ends = [[number[id(edge[end])] for edge in edges] for end in (0, 1)]
        return Data(
            x=torch.arange(len(nodes))[:, None],
            edge_index=torch.tensor(ends, dtype=torch.long),
            edge_weight=torch.tensor([1.0 if c.score is None else c.score for _, c in edges]),
            seed=torch.tensor([node.seed for node in nodes]),
            name=[node.name for node in nodes],
        )


def _checks(node: Any) -> dict[str, bool]:
    """Of a node that holds what a file gave it."""

    def is_evidence(entry: Any) -> bool:
        texts = is_list_of([entry["text"], entry["document"]], str)
        return texts and all(is_list_of(span, int) and len(span) == 2 for span in entry["spans"])

    return {
        "name": isinstance(node.name, str),
        "seed": isinstance(node.seed, bool),
        "score": node.score is None
        or (isinstance(node.score, int | float) and math.isfinite(node.score)),
        "terms": is_list_of(node.terms, str),
        "evidence": isinstance(node.evidence, list) and all(map(is_evidence, node.evidence)),
        "children": isinstance(node.children, list),
        "description": isinstance(node.description, str),
        "aliases": is_list_of(node.aliases, str),
    }


def _check_free(parent: Node, node: Node, name: str) -> None:
    if any(
        other is not node and name_key(other.name) == name_key(name) for other in parent.children
    ):
        raise InputError(f"{parent.name!r} already has a topic {name!r}. Merge the two.")


def _check_outside(target: Node, node: Node) -> None:
    if any(member is target for member in (node, *node.descendants())):
        raise InputError(f"{target.name!r} is {node.name!r} itself, or lies below it.")


def _other_names(name: str, names: list[str]) -> list[str]:
    return [other for other in dict.fromkeys(names) if name_key(other) != name_key(name)]


def _absorb(target: Node, node: Node) -> None:
    """Children of the same name are merged in turn."""
    target.aliases = _other_names(target.name, [*target.aliases, node.name, *node.aliases])
    target.terms = list(dict.fromkeys(target.terms + node.terms))
    target.description = target.description or node.description
    for child in node.children:
        twins = [twin for twin in target.children if name_key(twin.name) == name_key(child.name)]
        if twins:
            _absorb(twins[0], child)
        else:
            target.children.append(child)
