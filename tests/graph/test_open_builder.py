"""New documents, saving, relations and features."""

import copy
from pathlib import Path

import numpy as np
import pytest
import torch
from torch_geometric.transforms import AddSelfLoops

from tg_textgraph import InputError
from tg_textgraph.datasets import TextGraphDataset
from tg_textgraph.graph import (
    LSAFeatures,
    Relation,
    TextGraphBuilder,
    ToHeteroData,
    WordGraph,
    edge_type_ids,
)
from tg_textgraph.nn import TextGCN
from tg_textgraph.text import sample_corpus

NEW = ["The striker scored twice", "Roast the garlic"]


def letters(strings):
    counts = np.array(
        [[text.count(letter) for letter in "abcdefghijklmnoprstu"] for text in strings]
    )
    return counts + np.sin(np.outer([sum(map(ord, text)) for text in strings], range(20))) / 10


RELATIONS = {
    "similar": Relation.nearest(letters, 3),
    "near": Relation.nearest(letters, 2, "document"),
    "opens": Relation(
        "document",
        "word",
        lambda texts, words: [[t.lower().startswith(w) for w in words] for t in texts],
    ),
}


def edges(data, edge):
    chosen = data.edge_type == edge_type_ids(data)[edge]
    return dict(
        zip(
            map(tuple, data.edge_index.T[chosen].tolist()),
            data.edge_weight[chosen].tolist(),
            strict=True,
        )
    )


@pytest.mark.parametrize(
    "options", [{"topics": 3}, {"relations": RELATIONS, "features": letters}, {"lsa": True}]
)
def test_attached_documents_change_nothing_else(options, device):
    builder = TextGraphBuilder(**{k: v for k, v in options.items() if k != "lsa"})
    data = builder.build(sample_corpus())
    data = (LSAFeatures(8)(data) if "lsa" in options else data).to(device)
    before, larger, size = copy.deepcopy(data), builder.attach(data, NEW), data.num_nodes
    model = TextGCN(-1, 8, 4).to(device).eval()
    alone, both, one = (
        model(g.x, g.edge_index, g.edge_weight)
        for g in (data, larger, builder.attach(data, NEW[1:]))
    )
    torch.testing.assert_close(both[:size], alone)
    torch.testing.assert_close(both[-1], one[-1])
    torch.testing.assert_close(data.edge_index, before.edge_index)
    assert larger.validate()
    assert (larger.y[size:].tolist(), larger.train_mask[size:].any()) == ([-1, -1], False)
    assert edge_type_ids(larger) == edge_type_ids(data)
    own = torch.tensor([n for edge, n in edge_type_ids(data).items() if edge[1] != "to"]).to(
        data.edge_type
    )
    sources, weights = larger.edge_index[0], larger.edge_weight
    kept = (larger.edge_index[1] >= size) & ~torch.isin(larger.edge_type, own)
    expected = builder.connect(NEW)
    assert sorted(zip(sources[kept].tolist(), weights[kept].tolist(), strict=True)) == sorted(
        zip(expected[0][0].tolist(), expected[1].tolist(), strict=True)
    )


def test_nearest_neighbours_are_those_of_a_full_sort():
    builder = TextGraphBuilder(relations=RELATIONS)
    data, first = builder.build(sample_corpus()), builder.nodes_.slice("word").start
    vectors = letters(builder.nodes_.words)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    cosines, expected = vectors @ vectors.T - 2 * np.eye(len(vectors)), {}
    for word, row in enumerate(cosines):
        for other in np.argsort(-row)[:3]:
            expected[first + word, first + other] = expected[first + other, first + word] = row[
                other
            ]
    assert edges(data, ("word", "similar", "word")) == pytest.approx(expected, abs=1e-5)

    larger = builder.attach(data, [sample_corpus().texts[7], "garlic bread"])
    assert edges(larger, ("document", "near", "document"))[7, data.num_nodes] == pytest.approx(1)
    assert (builder.nodes_.index("word", "garlic"), data.num_nodes + 1) in edges(
        larger, ("word", "opens", "document")
    )


def test_to_hetero_keeps_every_relation_apart(sample):
    named = TextGraphBuilder(relations=RELATIONS).build(sample_corpus())
    split = ToHeteroData()(named)
    assert {e: split[e].num_edges for e in split.edge_types} == {
        e: len(edges(named, e)) for e in edge_type_ids(named)
    }
    with pytest.raises(InputError, match="without their edge_type"):
        ToHeteroData()(AddSelfLoops()(named))

    data, words = sample[0], int((sample[0].edge_type == 2).sum())
    data.edge_index = torch.cat([data.edge_index, torch.tensor([[200], [201]])], dim=1)
    data.edge_weight, data.edge_type = (
        torch.cat([v, v.new_tensor([7])]) for v in (data.edge_weight, data.edge_type)
    )
    split = ToHeteroData()(data)
    assert (split["word", "to", "word"].num_edges, split["word", "to_7", "word"].num_edges) == (
        words,
        1,
    )


def test_a_cached_dataset_still_gets_its_relations_and_features(tmp_path):
    plain, *both = (
        TextGraphDataset(tmp_path, sample_corpus(), **o)[0]
        for o in ({}, *2 * [{"relations": RELATIONS, "features": letters}])
    )
    assert len(list(tmp_path.rglob("*.pt"))) == 1
    assert both[0].num_edges == both[1].num_edges > plain.num_edges
    np.testing.assert_allclose(
        both[1].x[:120], letters(sample_corpus().texts), rtol=1e-5, atol=1e-6
    )


def test_token_ids_are_nodes_in_the_texts_order(sample):
    builder = sample[1]
    found = builder.token_ids(["garlic, the oven, zzyzx garlic", ""])
    assert [[builder.nodes_[i].name for i in ids.tolist()] for ids in found] == [
        ["garlic", "oven", "garlic"],
        [],
    ]


def test_a_saved_builder_has_its_options_and_asks_for_its_code(tmp_path):
    builder = TextGraphBuilder(stemmer="porter", topics=3, stop_words={"the"}, relations=RELATIONS)
    data = builder.build(sample_corpus())
    builder.save(path := tmp_path / "builder.pt")
    with pytest.raises(InputError, match="your own relations"):
        TextGraphBuilder.load(path)
    loaded = TextGraphBuilder.load(path, relations=RELATIONS)
    for name in ("x", "edge_index", "edge_weight", "edge_type"):
        torch.testing.assert_close(loaded.attach(data, NEW)[name], builder.attach(data, NEW)[name])
    assert loaded.classes_ == builder.classes_
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(InputError, match="damaged"):
        TextGraphBuilder.load(path)


@pytest.mark.parametrize("version", [1, 2])
def test_a_builder_of_each_version_opens(version):
    builder = TextGraphBuilder.load(Path(__file__).with_name(f"builder-v{version}.pt"))
    edge_index, weights = builder.connect(["Apples and cars"])
    assert [builder.nodes_[i].name for i in edge_index[0].tolist()] == ["appl", "car"]
    assert weights.tolist() == pytest.approx([np.log(3 / 2), np.log(3)])


def test_a_state_is_refused_under_other_options(sample):
    for state, other in [
        (sample[1].state_dict(), TextGraphBuilder),
        (WordGraph().fit(NEW).state_dict(), WordGraph),
    ]:
        with pytest.raises(InputError, match="made with stemmer=None"):
            other(stemmer="porter").load_state_dict(state)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"relations": {"to": RELATIONS["near"]}}, "dict of Relation"),
        ({"relations": {"r": Relation("word", "word", np.ones((2, 2)))}}, "shape"),
        ({"relations": {"r": Relation("document", "document", -np.ones((2, 2)))}}, "negative"),
        ({"features": "glove.txt"}, "load_encoder"),
        ({"features": lambda strings: np.ones((1, 3))}, "features gave the shape"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises(InputError, match=message):
        TextGraphBuilder(**options).build(NEW)


def test_new_documents_are_not_attached_to_rescaled_weights(sample):
    data, builder = sample
    data.edge_weight = data.edge_weight / data.edge_weight.max()
    with pytest.raises(InputError, match="Attach first"):
        builder.attach(data, ["Roast the garlic"])
