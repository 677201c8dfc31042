import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import toy
from tg_textgraph import InputError, TextGraphClassifier
from tg_textgraph.classify import Schedule, train
from tg_textgraph.classify.hierarchy import descend, number_tree
from tg_textgraph.cli import main
from tg_textgraph.graph import graph_counts
from tg_textgraph.nn import TextGCN
from tg_textgraph.taxonomy import Node, Taxonomy, assign
from tg_textgraph.text import Corpus

TEXTS, OTHERS = toy.documents(120)[::2], toy.documents(120)[1::2]
KINDS = list(toy.KINDS) * 30
TREE = {"living": ["Animal", "fruit"], "made": ["tool", "vehicle"]}


def labels(filing):
    return [assignment.label for assignment in filing.assignments]


def test_class_names_alone_file_a_corpus(device):
    filing = assign(TEXTS, list(toy.KINDS), encoder=None, device=str(device))
    assert labels(filing) == KINDS
    related = {"animal", *toy.KINDS["animal"], *toy.PLACES["animal"]}
    assert len(related & set(filing.terms(0, 3))) == 3
    assert filing.classifier.predict(["a goat in the barn"]).tolist() == ["animal"]


def test_paths_lead_from_the_root_and_strays_fit_nowhere():
    with pytest.warns(UserWarning, match="1 of 241"):
        filing = assign([*TEXTS, *OTHERS, ""], TREE, encoder=None)
    assert [a.path for a in filing.assignments[:3]] == [
        ("living", "Animal"),
        ("living", "fruit"),
        ("made", "tool"),
    ]
    assert {a[1:3] for a in filing.assignments[120:]} == {(None, ())}
    assert str(filing).splitlines()[1:3] == ["├── living  60", "│   ├── Animal  30"]


def test_cluster_terms_speak_for_a_name_that_the_corpus_lacks():
    clusters = [Node(f"group {i}", terms=names[:3]) for i, names in enumerate(toy.KINDS.values())]
    filing = assign(TEXTS, Taxonomy(Node("ROOT", children=clusters)), encoder=None)
    assert labels(filing) == [f"group {row % 4}" for row in range(120)]


def test_a_few_labels_teach_meaningless_names_and_test_labels_are_never_read():
    names = ["alpha", "beta", "gamma", "delta"]
    given = [*map(str.upper, names * 2), "omega", *[None] * 51, *["alpha"] * 60]
    corpus = Corpus(TEXTS, given, [None] * 60 + ["test"] * 60)
    with pytest.warns(UserWarning, match="omega"):
        filing = assign(corpus, names, encoder=None)
    assert labels(filing) == names * 30


def test_names_that_the_corpus_lacks_are_reported():
    with pytest.warns(UserWarning, match="'quagga'"):
        assign(TEXTS, np.array(["animal", "quagga"]), encoder=None)
    with pytest.raises(InputError, match="any topic"):
        assign(TEXTS, {"zebra", "quagga"}, encoder=None)


def test_the_graph_is_a_data_that_other_models_train_on():
    data, nodes = assign(TEXTS, TREE, encoder=None).to_data()
    assert data.validate()
    assert data.is_undirected()
    assert graph_counts(data)["topics"] == 6
    around = data.edge_index[1, data.edge_index[0] == nodes.index("topic", "Animal")]
    assert [tuple(nodes[node]) for node in around] == [("word", "animal"), ("topic", "living")]
    train(model := TextGCN(data.num_nodes, 16, len(nodes.topics)), data, Schedule(max_epochs=40))
    found = model(data.x, data.edge_index, data.edge_weight)[nodes.slice("document")].argmax(1)
    assert [nodes.topics[topic].lower() for topic in found] == KINDS


@pytest.mark.parametrize(
    ("taxonomy", "options", "message"),
    [
        (["animal"], {}, "1 topics"),
        ({"a": ["x"], "b": ["x"]}, {}, "several parents"),
        (TREE, {"min_fit": -1}, "min_fit"),
        (TREE, {"graph_options": {"windows": 3}}, "no option"),
        (TREE, {"labels": [["fruit"]] * 120}, "one place"),
    ],
)
def test_bad_input_is_refused_before_the_encoder_loads(taxonomy, options, message):
    with pytest.raises(InputError, match=message):
        assign(TEXTS, taxonomy, encoder="no/such-model", **options)


def test_the_command_and_predict_agree(tmp_path, tiny_bert, capsys):
    corpus, out = tmp_path / "corpus.txt", tmp_path / "out"
    corpus.write_text("\n".join([*TEXTS, *OTHERS[:40]]))
    (tmp_path / "tree.txt").write_text("=living\n  animal\n  fruit\nmade\n  tool\n  vehicle\n")
    flags = ["--taxonomy", str(tmp_path / "tree.txt"), "--encoder", tiny_bert, "--no-cache"]
    assert main(["assign", str(corpus), *flags, "--out", str(out), "--terms"]) == 0
    assert "Fit nowhere" in capsys.readouterr().out
    header, *rows = csv.reader((out / "assignments.csv").read_text().splitlines())
    assert header == ["id", "label", "path", "confidence", "terms"]
    assert rows[0][:3] == ["0", "animal", "'=living > animal"]
    assert [row[1] for row in rows[:120]] == KINDS
    assert (out / "taxonomy.html").is_file()

    assert main(["predict", str(out), str(corpus)]) == 0
    _, *again = csv.reader(io.StringIO(capsys.readouterr().out))
    assert [row[:2] for row in again] == [row[:2] for row in rows]


def test_a_prediction_stops_where_the_children_disagree():
    parents = {"cat": "pet", "dog": "pet", "fish": "pet", "pet": "all", "car": "all"}
    texts = ["fur purr", "fur bark", "fur scales", "wheel"] * 3
    classifier = TextGraphClassifier(hierarchy=parents, val_size=0)
    classifier.fit(texts, ["cat", "dog", "fish", "car"] * 3)
    with pytest.warns(UserWarning, match="no usable word"):
        assert classifier.predict(["purr", "fur", "wheel", ""]).tolist() == [
            "cat",
            "pet",
            "car",
            None,
        ]
    with pytest.raises(InputError, match="one root and no cycle"):
        classifier.set_params(hierarchy=parents | {"a": "b", "b": "a"}).fit(texts, ["cat"] * 12)


@given(st.lists(st.integers(0, 99), min_size=1, max_size=12), st.integers(0, 99))
def test_descending_equals_a_plain_walk(draws, seed):
    parents = {child: draw % child for child, draw in enumerate(draws, 1)}
    names, above = number_tree(parents)
    own = dict(zip(names, np.random.default_rng(seed).dirichlet([0.3] * len(names)), strict=True))

    def children(node):
        return [child for child in parents if parents[child] == node]

    def mass(node):
        return own[node] + sum(map(mass, children(node)))

    node = max(children(0), key=mass)
    node = node if mass(node) > own[0] else 0
    while node and (most := [c for c in children(node) if mass(c) > mass(node) / 2]):
        node = most[0]
    (found,), (confidence,) = descend(np.array([list(own.values())]), above)
    assert (names[found], confidence) == (node, pytest.approx(mass(node) if node else own[0]))
