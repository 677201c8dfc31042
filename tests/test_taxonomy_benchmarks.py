"""The scripts behind the taxonomy tables of docs/benchmarks.md."""

import numpy as np
import pytest
import torch

pytest.importorskip("inflect")

from benchmarks.gold import Gold
from benchmarks.publish import fill_tables
from benchmarks.taxonomy import publish
from benchmarks.taxonomy.fit_head import ABOVE, BELOW, SAME, draw_pairs
from benchmarks.taxonomy.hierarchies import Hierarchy
from benchmarks.taxonomy.networks import fit_binary
from benchmarks.taxonomy.scores import edge_counts
from tg_textgraph.taxonomy import Node, Taxonomy
from tg_textgraph.taxonomy.ranked.network import load_networks, save_networks


def test_the_manual_shows_the_recorded_runs():
    page = publish.PAGE.read_text(encoding="utf-8")
    assert all(f"<!-- table: {name} -->\n\n|" in page for name in publish.TABLES)
    assert fill_tables(page, publish.TABLES, publish.RUNS) == page


def test_edges_are_counted_by_the_rule():
    added = [
        Node(n, False, s)
        for n, s in {"b": 0.8, "c": 0.95, "d": 0.9, "b x": 0.99, "a c": 0.9}.items()
    ]
    tree = Taxonomy(Node("ROOT", children=[Node("a", children=added), Node("e", False, 0.9)]))
    assert edge_counts(tree, Gold([("a", "b"), ("b", "c"), ("e", "d"), ("a", "a c")], {})) == {
        "topics": 1, "nodes": 6, "edges": 5, "judged": 4, "right": 3, "new": 2,
    }  # fmt: skip


def test_the_heads_pairs_have_their_true_relations_and_no_held_out_name():
    tree = Hierarchy.of_edges([[str(n // 10), str(n)] for n in range(10, 200)]).without({"12"})
    names = [name for given in tree.names.values() for name in given]
    number = {name: row for row, name in enumerate(names)}
    pairs = list(draw_pairs(tree, number, torch.randn(len(names), 8), 300))
    assert len(pairs) > 900
    for first, second, relation in ((names[a], names[b], kind) for a, b, kind in pairs):
        assert "12" not in (first, second)
        assert (relation == ABOVE, relation == BELOW) == (
            second.startswith(first),
            first.startswith(second),
        )
        assert relation != SAME


def test_a_fitted_network_gives_true_probabilities_after_saving(tmp_path):
    random = np.random.default_rng(0)
    x = random.normal(5, 3, (20_000, 2)).astype(np.float32)
    chances = 1 / (1 + np.exp(x[:, 1] / 3 - x[:, 0] / 3))
    fitted = fit_binary(["a", "b"], x, random.random(len(x)) < chances, steps=300, dropout=0)
    save_networks(tmp_path / "file", {"one": fitted})
    logits = load_networks(tmp_path / "file")["one"]({"b": x[:, 1], "a": x[:, 0]})[:, 0]
    assert np.abs(1 / (1 + np.exp(-logits)) - chances).mean() < 0.03
