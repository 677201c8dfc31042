from collections import Counter
from itertools import permutations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.loader import DataLoader

from tg_textgraph.classify import Schedule, train
from tg_textgraph.datasets import DocumentGraphDataset
from tg_textgraph.nn import TextING
from tg_textgraph.text import sample_corpus


@given(st.lists(st.lists(st.sampled_from("abcde"), max_size=9), max_size=5), st.integers(2, 5))
def test_the_edges_are_those_of_a_list_of_every_window(texts, window):
    texts = [["a"], *texts]
    dataset = DocumentGraphDataset(texts, window=window, min_count=1)
    names = [*dataset.words, None]
    for text, graph in zip(texts, dataset, strict=True):
        windows = [text[i : i + window] for i in range(max(len(text) - window + 1, 1))]
        expected = Counter(
            pair for w in windows for pair in permutations(w, 2) if pair[0] != pair[1]
        )
        words = [names[i] for i in graph.x[:, 0]]
        edges = zip(graph.edge_index.T.tolist(), graph.edge_weight.tolist(), strict=True)
        assert {(words[a], words[b]): weight for (a, b), weight in edges} == expected
        assert Counter(words) == Counter(set(text) or {None})


def test_texting_learns_from_it_and_labels_new_texts(device):
    dataset = DocumentGraphDataset(sample_corpus())
    assert [len(dataset.split(name)) for name in ("train", "val", "test")] == [83, 9, 28]
    model = TextING(dataset.num_ids, 32, dataset.num_classes, embed=True).to(device)
    train(model, dataset, Schedule(max_epochs=20), batch_size=32)
    graphs = dataset.graphs_of(["The team won the match", "Roast the garlic in the oven", "zzyzx"])
    batch = next(iter(DataLoader(graphs, 3))).to(device)
    found = model(batch.x, batch.edge_index, batch.edge_weight, batch.batch).argmax(1)
    assert (len(found), [dataset.classes[i] for i in found[:2]]) == (3, ["sport", "food"])


def test_test_rows_add_no_word_ids_but_features_cover_any_word():
    rows = ["a b", "b c", "c ddd"], [0, 1, 1], ["train", "train", "test"]
    assert sorted(DocumentGraphDataset(*rows).words) == ["a", "b", "c"]
    dataset = DocumentGraphDataset(
        *rows, features=lambda words: np.array([[len(w)] for w in words])
    )
    assert dataset.split("test")[0].x.tolist() == [[1], [3]]
    assert [graph.x.tolist() for graph in dataset.graphs_of(["eeeee", ""])] == [[[5]], [[0]]]


def with_features():
    texts = ["a bb", "", "ccc a dddd"]
    return DocumentGraphDataset(
        texts, [0, 1, 1], features=lambda words: np.array([[len(w), 1] for w in words])
    )


@pytest.mark.parametrize("rows", [None, [2, 1], [1], [2]])
def test_a_copy_has_the_features_and_texts_of_its_graphs(rows):
    dataset = with_features()
    copy, rows = dataset.copy(rows), rows or [0, 1, 2]
    assert [graph.x.tolist() for graph in copy] == [dataset[row].x.tolist() for row in rows]
    assert list(copy.corpus.texts) == [dataset.corpus.texts[row] for row in rows]
    assert copy.has_words.tolist() == [row != 1 for row in rows]
    assert len(copy.copy().split("train")) + len(copy.split("val")) == len(rows)


def test_the_features_move_with_a_dataset_that_was_read_already(device):
    dataset = with_features()
    before = [graph.x for graph in dataset]
    torch.testing.assert_close([g.x for g in dataset.to(device)], [x.to(device) for x in before])
    assert dataset.to("meta")[2].x.is_meta
