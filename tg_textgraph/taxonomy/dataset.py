"""A taxonomy as a PyG dataset, for models that learn to place held-out leaves."""

import copy
from collections import Counter
from collections.abc import Callable

import numpy as np
import torch
from torch_geometric.data import InMemoryDataset

from tg_textgraph._errors import InputError, check_choice, check_seed
from tg_textgraph.taxonomy.io.seeds import SeedSource, read_tree
from tg_textgraph.taxonomy.tree import Taxonomy, name_key

_SPLITS = ("train", "val", "test")


class TaxonomyDataset(InMemoryDataset):
    """One graph of a taxonomy, in which some leaves have lost the edge from their parent.

    Node 0 is the root. ``edge_index`` runs from parents to the children in ``train_mask``, and
    ``y`` is every node's parent, or -1 for the root. ``name`` and ``description`` hold the texts.
    A name that stands in several places is never held out, since another place would give it away.

    Args:
        taxonomy: A :class:`Taxonomy`, a file, or seeds in any other form.
        val: The share of the leaves that is held out in ``val_mask``.
        test: The share of the leaves that is held out in ``test_mask``.
        encoder: A function from texts to vectors, such as ``load_encoder`` returns. It makes ``x``
            from each name with its description. Without one, ``x`` holds the nodes' numbers.
        seed: Decides which leaves are held out.
        transform: Is applied to the graph at every access.

    Attributes:
        gold: The whole taxonomy.
        taxonomy: The taxonomy without the held-out leaves.

    Example:
        >>> dataset = TaxonomyDataset({"fish": ["cod", "eel"], "bird": ["owl", "jay"]}, test=0.25)
        >>> dataset[0].num_edges, len(dataset.terms("test")), len(dataset.taxonomy)
        (5, 1, 5)
    """

    def __init__(
        self,
        taxonomy: SeedSource,
        *,
        val: float = 0.0,
        test: float = 0.2,
        encoder: Callable[[list[str]], np.ndarray] | None = None,
        seed: int = 0,
        transform: Callable | None = None,
    ) -> None:
        super().__init__(None, transform)
        check_seed(seed)
        if not (val >= 0 and test >= 0 and val + test <= 1):
            raise InputError(f"val and test must be shares of at most 1 in all, not {val}, {test}.")
        self.gold = read_tree(taxonomy)
        self._splits = _draw_splits(self.gold, val, test, seed)
        self.taxonomy = copy.deepcopy(self.gold)
        copies = [self.taxonomy.root, *self.taxonomy]
        held_out = {id(copies[node]) for node in np.flatnonzero(self._splits != "train")}
        for node in copies:
            node.children = [child for child in node.children if id(child) not in held_out]

        data = self.gold.to_data()
        data.description = [node.description for node in (self.gold.root, *self.gold)]
        parents, children = data.edge_index
        data.y = torch.full((data.num_nodes,), -1).scatter(0, children, parents)
        for split in _SPLITS:
            data[f"{split}_mask"] = torch.from_numpy(self._splits == split)
        data.train_mask[0] = False
        data.edge_index = data.edge_index[:, data.train_mask[children]]
        data.edge_weight = data.edge_weight[data.train_mask[children]]
        if encoder is not None:
            pairs = zip(data.name, data.description, strict=True)
            texts = [f"{name}: {text}" if text else name for name, text in pairs]
            data.x = torch.as_tensor(encoder(texts), dtype=torch.float32)
        self.data, self.slices = self.collate([data])

    def terms(self, split: str = "test") -> dict[str, str]:
        """Return the names of a split with their descriptions, as ``rank_parents`` takes them."""
        check_choice("split", split, _SPLITS)
        nodes = zip(self.gold, self._splits[1:], strict=True)
        return {node.name: node.description for node, own in nodes if own == split}


def _draw_splits(taxonomy: Taxonomy, val: float, test: float, seed: int) -> np.ndarray:
    """Return the split of the root, and of every other node in the tree's order."""
    places = Counter(name_key(node.name) for node in taxonomy)
    leaves = [
        number
        for number, node in enumerate(taxonomy, start=1)
        if not node.children and places[name_key(node.name)] == 1
    ]
    order = np.random.default_rng(seed).permutation(np.array(leaves, int))
    splits = np.full(len(taxonomy) + 1, "train")
    splits[order[: round((val + test) * len(leaves))]] = "val"
    splits[order[: round(test * len(leaves))]] = "test"
    return splits
