"""The taxonomy and its nodes, with their edits, JSON form and exports."""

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
from tg_textgraph.storage.migrate import TAXONOMY, current_version, migrate
from tg_textgraph.taxonomy.arrays import TreeArrays
from tg_textgraph.taxonomy.io.skos import to_turtle
from tg_textgraph.text.corpus import PATH_SEPARATOR, fold

if TYPE_CHECKING:
    from torch_geometric.data import Data

ROOT = "ROOT"


#: A way to name a node: its name if that is unique, its path as ``"A > B"`` or as a tuple, or the
#: node itself.
Place: TypeAlias = "str | Sequence[str] | Node"


def name_key(name: str) -> str:
    """Return the name normalised in letter case, underscores and spacing, for comparisons."""
    return " ".join(fold(name).replace("_", " ").split())


def path_key(path: str | Sequence[str]) -> str:
    """Return a path as one string of normalised names, for comparisons."""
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
    """One topic of a taxonomy.

    Attributes:
        name: The topic's name. A seed keeps the user's spelling.
        seed: Whether the user gave or accepted this node.
        score: For an added node, the probability that it belongs under its parent.
        terms: The terms of its cluster, starting with the corpus's spelling of its name.
        evidence: Sentences that support it. Those that also mention its parent come first.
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
        """Yield every node below this one, parents before their children."""
        for child in self.children:
            yield child
            yield from child.descendants()


@dataclass
class RejectedBranch:
    """A rejected node with all that was below it, and the path of the parent it was ``under``."""

    under: list[str]
    node: Node


@dataclass
class Taxonomy:
    """A tree of topics. Iterating gives every node but the root, parents first.

    ``taxonomy["A > B"]`` finds a node by its path, or by the end of its path if that is
    unambiguous, in any letter case. The editing methods name nodes in the same way. ``print`` draws
    the tree.

    Attributes:
        root: The parent of the first-layer topics.
        root_terms: Terms that the corpus uses for what the first-layer topics have in common.
        rejected: Names that growth never adds.
        rejected_branches: What :meth:`reject` removed, so that :meth:`restore` can put it back.

    Example:
        >>> print(Taxonomy(Node("ROOT", children=[Node("fish", children=[Node("tuna")])])))
        ROOT
        └── fish  *
            └── tuna  *
    """

    root: Node
    root_terms: list[str] = field(default_factory=list)
    rejected: list[str] = field(default_factory=list)
    rejected_branches: list[RejectedBranch] = field(default_factory=list)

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
        if not found and path_key(place) == path_key(self.root.name):
            return [((), self.root)]
        return found

    def index(self) -> dict[str, list[tuple[tuple[str, ...], Node]]]:
        """Return the paths and nodes that each ending of a path names, keyed by ``path_key``.

        If an ending is also a node's whole path, it names only that node.
        """
        found: dict[str, list[tuple[tuple[str, ...], Node]]] = {}
        for path, node in (paths := self.paths()):
            for start in range(1, len(path)):
                found.setdefault(path_key(path[start:]), []).append((path, node))
        return found | {path_key(path): [(path, node)] for path, node in paths}

    def paths(self) -> list[tuple[tuple[str, ...], Node]]:
        """Return ``(path, node)`` for every node but the root, parents first."""

        def below(node: Node, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Node]]:
            for child in node.children:
                yield (*path, child.name), child
                yield from below(child, (*path, child.name))

        return list(below(self.root, ()))

    def labels(self) -> list[str]:
        """Return a unique label for each node in order: its name, or its path if that is shared."""
        counts = Counter(name_key(node.name) for node in self)
        return [
            node.name
            if counts[name_key(node.name)] == 1 and node.name != ROOT
            else PATH_SEPARATOR.join(path)
            for path, node in self.paths()
        ]

    def add(self, name: str, parent: Place = ROOT) -> Node:
        """Add a seed under another node or under ``"ROOT"``, and return it."""
        target = self.root if parent == ROOT else self[parent]
        node = Node(name)
        _check_free(target, node, name)
        target.children.append(node)
        return node

    def accept(self, place: Place, *, branch: bool = False) -> None:
        """Make a node a seed, so that the next run keeps it and learns from it.

        With ``branch``, every node below it is accepted too.
        """
        top = self._topic(place)
        for node in [top, *top.descendants()] if branch else [top]:
            node.seed = True
            node.score = None

    def reject(self, place: Place) -> None:
        """Remove a node and all below it. Growth never adds their names or variants again."""
        node = self._topic(place)
        path, _ = self._find(node)[0]
        self._detach(node)
        self.rejected = list(dict.fromkeys([*self.rejected, *_branch_names(node)]))
        self.rejected_branches.append(RejectedBranch(under=list(path[:-1]), node=node))

    def restore(self, name: str) -> None:
        """Take a rejection back, so that growth may add the name again.

        If :meth:`reject` removed a branch of that name, the branch returns to its parent, or to the
        nearest ancestor that is still in the tree.
        """
        key = name_key(name)
        if key not in map(name_key, self.rejected):
            raise KeyError(f"{name!r} was not rejected.")
        returning = [b for b in self.rejected_branches if name_key(b.node.name) == key]
        staying = [b for b in self.rejected_branches if name_key(b.node.name) != key]
        freed = {key} | (_branch_keys(returning) - _branch_keys(staying))
        self.rejected = [other for other in self.rejected if name_key(other) not in freed]
        self.rejected_branches = staying
        for branch in returning:
            _adopt(self._nearest(branch.under), branch.node)

    def added_since(self, earlier: "Taxonomy") -> list[Node]:
        """Return the nodes, other than seeds, whose names an earlier tree does not have."""
        known = set(map(name_key, _branch_names(earlier.root)))
        return [node for node in self if not node.seed and name_key(node.name) not in known]

    def rename(self, place: Place, name: str) -> None:
        """Rename a node and accept it. The old name becomes an alias."""
        node = self._topic(place)
        _check_free(self._parent(node), node, name)
        node.aliases = _other_names(name, [*node.aliases, node.name])
        node.name = name
        self.accept(node)

    def move(self, place: Place, parent: Place) -> None:
        """Move a node and its subtree under another node or ``"ROOT"``, and accept it."""
        node = self._topic(place)
        target = self[parent]
        _check_outside(target, node)
        _check_free(target, node, node.name)
        self._detach(node)
        target.children.append(node)
        self.accept(node)

    def merge(self, place: Place, into: Place) -> None:
        """Merge a node into another, which gains its children, its terms and its name as alias."""
        node = self._topic(place)
        target = self._topic(into)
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

    def _nearest(self, path: list[str]) -> Node:
        """Return the node that had this path before any edits, or else its nearest ancestor."""
        if not path:
            return self.root
        found = [node for own, node in self.paths() if path_key(own) == path_key(path)]
        key = name_key(path[-1])
        found += [node for node in self if key in map(name_key, [node.name, *node.aliases])]
        return found[0] if found else self._nearest(path[:-1])

    def _detach(self, node: Node) -> None:
        parent = self._parent(node)
        parent.children = [child for child in parent.children if child is not node]

    def __str__(self) -> str:
        """Return the tree drawn for a terminal, with a star or a score after each name."""
        return self.outline(star_or_score)

    def outline(self, mark: Callable[[Node], str]) -> str:
        """Return the tree drawn as text, with ``mark(node)`` after each name."""

        def lines(node: Node, indent: str) -> Iterator[str]:
            for child in node.children:
                last = child is node.children[-1]
                name = child.name if child.name.isprintable() else repr(child.name)
                yield f"{indent}{'└' if last else '├'}── {name}  {mark(child)}"
                yield from lines(child, indent + ("    " if last else "│   "))

        return "\n".join([self.root.name, *lines(self.root, "")])

    def edges(self) -> list[tuple[Node, Node]]:
        """Return every ``(parent, child)`` pair, including those of the root."""
        return [(parent, child) for parent in (self.root, *self) for child in parent.children]

    def level(self, depth: int) -> list[Node]:
        """Return the nodes at one depth. The first-layer topics have depth 1."""
        nodes = [self.root]
        for _ in range(depth):
            nodes = [child for node in nodes for child in node.children]
        return nodes

    def to_dict(self) -> dict[str, Any]:
        """Return the taxonomy as the dictionary that :meth:`save` writes."""
        return {"format_version": current_version(TAXONOMY), **asdict(self)}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Taxonomy":
        """Return the taxonomy in a dictionary from :meth:`to_dict`."""

        def node(fields: Mapping[str, Any]) -> Node:
            if unknown := sorted(set(fields) - set(Node.__dataclass_fields__)):
                raise InputError(f"A node has the unknown keys {listing(unknown)}. Remove them.")
            made = Node(**fields)
            if wrong := [name for name, right in _checks(made).items() if not right]:
                raise InputError(f"The node {made.name!r:.60} has the wrong kind of {wrong[0]}.")
            made.evidence = [Evidence(**entry) for entry in fields.get("evidence", [])]
            made.children = [node(child) for child in fields.get("children", [])]
            return made

        def branch(fields: Mapping[str, Any]) -> RejectedBranch:
            if not is_list_of(fields["under"], str):
                raise InputError("A rejected branch's 'under' must be a list of names.")
            return RejectedBranch(under=list(fields["under"]), node=node(fields["node"]))

        try:
            stored = migrate(TAXONOMY, {**stored}, "It")
            root_terms = stored.get("root_terms", [])
            rejected = stored.get("rejected", [])
            if not (is_list_of(root_terms, str) and is_list_of(rejected, str)):
                raise InputError("Its root_terms and rejected must be lists of names.")
            return cls(
                root=node(stored["root"]),
                root_terms=list(root_terms),
                rejected=list(rejected),
                rejected_branches=list(map(branch, stored.get("rejected_branches", []))),
            )
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"It is not a saved taxonomy ({error!r}).") from error

    def save(self, path: StrPath) -> None:
        """Write JSON that :meth:`load` reads back."""
        write_text(path, json.dumps(self.to_dict(), ensure_ascii=False, indent=1))

    @classmethod
    def load(cls, path: StrPath) -> "Taxonomy":
        """Return the taxonomy in a file that :meth:`save` wrote, such as ``taxonomy.json``."""
        try:
            return cls.from_dict(json.loads(Path(path).expanduser().read_bytes()))
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} cannot be loaded: {error}") from error

    def save_csv(self, path: StrPath) -> None:
        """Write one row per edge: ``parent,child,seed,score,terms,path,description,aliases``."""
        header = "parent", "child", "seed", "score", "terms", "path", "description", "aliases"
        rows = []
        paths = {id(node): PATH_SEPARATOR.join(path) for path, node in self.paths()}
        for parent, child in self.edges():
            seed = str(child.seed).lower()
            score = "" if child.score is None else child.score
            terms = "; ".join(child.terms)
            aliases = join_cell(child.aliases)
            rows.append(
                (
                    parent.name,
                    child.name,
                    seed,
                    score,
                    terms,
                    paths[id(child)],
                    child.description,
                    aliases,
                )
            )
        write_csv(path, [header, *rows])

    def save_skos(
        self, path: StrPath, base: str = "urn:taxonomy:", *, evidence: bool = False
    ) -> None:
        """Write a SKOS concept scheme in Turtle. Each concept's IRI starts with ``base``.

        The file quotes no document, unless ``evidence`` asks for the sentences as examples.
        """
        write_text(path, to_turtle(self.to_dict()["root"], base, self.labels(), evidence))

    def to_data(self) -> "Data":
        """Return the tree as a PyG graph with edges from parents to children. Node 0 is the root.

        Nodes have ``name``, ``seed`` and their number as ``x``. ``edge_weight`` is the child's
        score, or 1 for a seed.
        """
        import torch
        from torch_geometric.data import Data

        tree = TreeArrays(self.root)
        parents, children = tree.children.nonzero()
        scores = [tree.nodes[child].score for child in children]
        return Data(
            x=torch.arange(len(tree.nodes))[:, None],
            edge_index=torch.stack([torch.from_numpy(parents), torch.from_numpy(children)]).long(),
            edge_weight=torch.tensor([1.0 if score is None else score for score in scores]),
            seed=torch.tensor([node.seed for node in tree.nodes]),
            name=[node.name for node in tree.nodes],
        )


def star_or_score(node: Node) -> str:
    """Return what follows a node's name in a drawn tree."""
    return "*" if node.score is None else f"{node.score:.2f}"


def _checks(node: Any) -> dict[str, bool]:
    """Return, for each field of a node read from a file, whether it has the right type."""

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
    if not name_key(name):
        raise InputError("A topic needs a name.")
    if any(
        other is not node and name_key(other.name) == name_key(name) for other in parent.children
    ):
        raise InputError(f"{parent.name!r} already has a topic {name!r}. Merge the two.")


def _check_outside(target: Node, node: Node) -> None:
    if any(member is target for member in (node, *node.descendants())):
        raise InputError(f"{target.name!r} is {node.name!r} itself, or lies below it.")


def _other_names(name: str, names: list[str]) -> list[str]:
    return [other for other in dict.fromkeys(names) if name_key(other) != name_key(name)]


def _branch_names(top: Node) -> list[str]:
    return [name for node in (top, *top.descendants()) for name in (node.name, *node.aliases)]


def _branch_keys(branches: list[RejectedBranch]) -> set[str]:
    return {name_key(name) for branch in branches for name in _branch_names(branch.node)}


def _absorb(target: Node, node: Node) -> None:
    """Add a node's names, terms and children to the target. Same-named children merge too."""
    target.aliases = _other_names(target.name, [*target.aliases, node.name, *node.aliases])
    target.terms = list(dict.fromkeys(target.terms + node.terms))
    target.description = target.description or node.description
    for child in node.children:
        _adopt(target, child)


def _adopt(parent: Node, child: Node) -> None:
    """Give the parent a child, or merge that into the child of the same name."""
    twins = [twin for twin in parent.children if name_key(twin.name) == name_key(child.name)]
    if twins:
        _absorb(twins[0], child)
    else:
        parent.children.append(child)
