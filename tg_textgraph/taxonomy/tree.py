"""A taxonomy, and its JSON form."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tg_textgraph._errors import InputError, listing
from tg_textgraph._files import StrPath, write_csv, write_text
from tg_textgraph.taxonomy.io.skos import to_turtle
from tg_textgraph.text.corpus import fold

if TYPE_CHECKING:
    from torch_geometric.data import Data

FORMAT_VERSION = 1
ROOT = "ROOT"


def name_key(name: str) -> str:
    """Equal for names that differ only in letter case, underscores or spacing."""
    return " ".join(fold(name).replace("_", " ").split())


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
        seed: Whether the user put it here.
        score: For an added node, the probability that it belongs under its parent.
        terms: Its cluster, starting with the corpus's spelling of its name.
        evidence: Sentences that support it: first those that also mention its parent.
    """

    name: str
    seed: bool = True
    score: float | None = None
    terms: list[str] = field(default_factory=list)
    evidence: list[Evidence] = field(default_factory=list)
    children: list["Node"] = field(default_factory=list)

    def descendants(self) -> Iterator["Node"]:
        """Every node below this one, parents first."""
        for child in self.children:
            yield child
            yield from child.descendants()


@dataclass
class Taxonomy:
    """A tree of topics. Iterating gives every node but the root, parents first.

    ``taxonomy[name]`` finds a node in any letter case, and ``print`` draws the tree.

    Attributes:
        root: The parent of the first-layer topics.
        root_terms: Terms that the corpus uses for what the first-layer topics have in common.

    Example:
        >>> print(Taxonomy(Node("ROOT", children=[Node("fish", children=[Node("tuna")])])))
        ROOT
        └── fish  *
            └── tuna  *
    """

    root: Node
    root_terms: list[str] = field(default_factory=list)

    def __iter__(self) -> Iterator[Node]:
        return self.root.descendants()

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __contains__(self, name: str) -> bool:
        return any(name_key(node.name) == name_key(name) for node in (self.root, *self))

    def __getitem__(self, name: str) -> Node:
        for node in (self.root,) if name == self.root.name else (*self, self.root):
            if name_key(node.name) == name_key(name):
                return node
        raise KeyError(f"The taxonomy has no node {name!r}.")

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
            evidence = [Evidence(**entry) for entry in fields.get("evidence", [])]
            children = [node(child) for child in fields.get("children", [])]
            if unknown := sorted(set(fields) - set(Node.__dataclass_fields__)):
                raise InputError(f"A node has the unknown keys {listing(unknown)}. Remove them.")
            if not isinstance(fields["name"], str):
                raise TypeError(f"the name {fields['name']!r} is not text")
            return Node(**{**fields, "evidence": evidence, "children": children})

        try:
            if str(stored["format_version"]) != str(FORMAT_VERSION):
                raise InputError(
                    f"It has format version {stored['format_version']}, and this release reads "
                    f"version {FORMAT_VERSION}. Upgrade tg-textgraph."
                )
            return cls(node(stored["root"]), list(stored.get("root_terms", [])))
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
        """Write one row per edge: ``parent,child,seed,score,terms``."""
        rows = []
        for parent, child in self.edges():
            seed, score = str(child.seed).lower(), "" if child.score is None else child.score
            rows.append((parent.name, child.name, seed, score, "; ".join(child.terms)))
        write_csv(path, [("parent", "child", "seed", "score", "terms"), *rows])

    def save_skos(self, path: StrPath, base: str = "urn:taxonomy:") -> None:
        """Write a SKOS concept scheme in Turtle. Each concept's IRI starts with ``base``."""
        write_text(path, to_turtle(self.to_dict()["root"], base))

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
