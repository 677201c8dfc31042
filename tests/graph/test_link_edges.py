"""Links and node columns in the builder's graph and in the datasets."""

from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.datasets import TAGDataset

from tests.graph.test_open_builder import edges
from tg_textgraph import InputError
from tg_textgraph.datasets import TextGraphDataset
from tg_textgraph.graph import LSAFeatures, Relation, TextGraphBuilder, ToHeteroData, graph_counts
from tg_textgraph.nn import TextGCN
from tg_textgraph.text import Corpus

TABLE = pd.DataFrame(
    {
        "id": list("abcde"),
        "text": ["red apple", "green apple", "fast car", "old car null", "old apple"],
        "label": ["fruit", "fruit", "vehicle", "vehicle", "fruit"],
        "split": ["train", "val", "train", "test", "test"],
        "cites": ["b|e", "", "d", "a", "b"],
        "by": ["Lee; Ng", "Ng", "Kim", "", "Lee; Roy"],
    }
)
CORPUS = Corpus(
    TABLE.text, TABLE.label, TABLE.split, TABLE.id, links=TABLE.cites, nodes=TABLE[["by"]]
)
CITES = "document", "cites", "document"
CITED = "document", "rev_cites", "document"
WROTE = "by", "to", "document"


def test_links_keep_their_direction_and_names_become_nodes():
    builder = TextGraphBuilder(topics=2)
    data = builder.build(CORPUS)
    lee, ng, kim, roy = (builder.nodes_.index("by", n) for n in ("Lee", "Ng", "Kim", "Roy"))
    pairs = {(0, 1), (0, 4), (2, 3), (3, 0), (4, 1)}
    assert edges(data, CITES).keys() == pairs
    assert edges(data, CITED).keys() == {(b, a) for a, b in pairs}
    assert edges(data, WROTE).keys() == {(lee, 0), (ng, 0), (ng, 1), (kim, 2), (lee, 4), (roy, 4)}
    assert (data.x[:, 0].tolist(), roy) == (list(range(len(builder.nodes_))), data.num_nodes - 1)
    assert graph_counts(data) == graph_counts(TextGraphBuilder(topics=2).build(TABLE.text))

    split = ToHeteroData()(data)
    assert split.validate()
    assert split.node_types == ["document", "word", "topic", "by"]
    assert set(map(tuple, split[CITES].edge_index.T.tolist())) == pairs
    assert split["document", "to", "by"].edge_index.tolist() == [
        [0, 0, 1, 2, 4, 4],
        [0, 1, 1, 2, 0, 3],
    ]
    x = LSAFeatures(4)(data).x
    torch.testing.assert_close(x[kim], x[2])


def test_a_column_adds_half_of_a_mean_documents_weight():
    data = TextGraphBuilder(link_weight=3).build(CORPUS)
    mean = sum(edges(data, ("word", "to", "document")).values()) / 5
    assert 2 * sum(edges(data, CITES).values()) / 5 == pytest.approx(1.5 * mean)
    assert sum(edges(data, WROTE).values()) / 4 == pytest.approx(1.5 * mean)


def test_a_new_document_gets_its_links_in_both_directions_and_changes_nothing(tmp_path, device):
    builder = TextGraphBuilder()
    with pytest.warns(UserWarning, match="Skipped 1 of the 4 links"):
        data = builder.build(CORPUS.select(range(4))).to(device)
    builder.save(tmp_path / "builder.pt")
    larger = TextGraphBuilder.load(tmp_path / "builder.pt").attach(data, CORPUS.select([4]))
    new = data.num_nodes
    for edge, source in {CITES: 0, CITED: 1, WROTE: builder.nodes_.index("by", "Lee")}.items():
        weight = max(edges(data, edge).values())
        assert edges(larger, edge) == edges(data, edge) | {(source, new): weight}
    model = TextGCN(new, 4, 2).to(device).eval()
    before, after = (model(g.x, g.edge_index, g.edge_weight) for g in (data, larger))
    torch.testing.assert_close(after[:new], before)


@pytest.mark.parametrize("newest_cites", [True, False])
def test_a_function_joins_a_new_document_in_either_direction(newest_cites):
    pairs = {("later apple", "old apple"), ("new apple", "old apple")}
    pairs = pairs if newest_cites else {(b, a) for a, b in pairs}
    cites = Relation("document", "document", lambda s, t: [[(a, b) in pairs for b in t] for a in s])
    builder = TextGraphBuilder(relations={"cites": cites})
    data = builder.build(["old apple", "later apple", "new"])
    assert (0, data.num_nodes) in edges(builder.attach(data, ["new apple"]), CITES)


def test_a_dataset_reads_the_columns_and_its_cache_does_not_keep_them(tmp_path):
    TABLE.to_csv(path := tmp_path / "papers.csv", index=False)
    for _ in range(2):
        dataset = TextGraphDataset(tmp_path, path, links_column="cites", node_column="by")
        for name, value in TextGraphBuilder().build(CORPUS):
            np.testing.assert_array_equal(dataset[0][name], value)
    plain = TextGraphDataset(tmp_path, path)
    assert plain.nodes.named == {}
    edge_index = torch.tensor([[0, 3], [1, 2]])
    for data in (
        TextGraphDataset(tmp_path, path, edge_index=edge_index)[0],
        TextGraphBuilder().build(TABLE.text, edge_index=edge_index),
    ):
        assert edges(data, ("document", "links", "document")).keys() == {(0, 1), (3, 2)}
    assert len(list(tmp_path.rglob("*.pt"))) == 1
    with pytest.raises(InputError, match="columns of a file"):
        TextGraphDataset(None, TABLE.text, links_column="cites")


@pytest.mark.xfail(
    version("torch-geometric").startswith("2.7"), reason="Its TAGDataset reads only ogbn-arxiv."
)
def test_a_dataset_becomes_a_text_attributed_graph(tmp_path, tiny_bert):
    dataset = TextGraphDataset(None, CORPUS, topics=2)
    tag = TAGDataset(str(tmp_path), dataset, str(tiny_bert), dataset.text, text_on_disk=True)
    assert tag.text == dataset.text
    assert tag.text[:5] + tag.text[-4:] == [*TABLE.text, "Lee", "Ng", "Kim", "Roy"]
    assert tag.text[dataset.nodes.index("word", "null")].strip() == "null"
    assert len(tag.token["input_ids"]) == dataset[0].num_nodes
    assert {k: v.tolist() for k, v in tag.get_idx_split().items()} == {
        "train": [0, 2],
        "valid": [1],
        "test": [3, 4],
    }


def test_what_would_be_lost_or_confused_is_refused():
    with pytest.raises(InputError, match=r"link_weight .* no effect"):
        TextGraphBuilder(link_weight=2).build(TABLE.text)
    with pytest.raises(InputError, match="would be called 'cites'"):
        TextGraphBuilder(relations={"cites": Relation("word", "word", None)}).build(CORPUS)
    builder = TextGraphBuilder()
    with pytest.raises(InputError, match="no links column, so it cannot use 'cites'"):
        builder.attach(builder.build(TABLE.text), CORPUS)
    builder.build(Corpus(TABLE.text, nodes={"word": TABLE.by}))
    assert list(builder.nodes_.named) == ["word_column"]
