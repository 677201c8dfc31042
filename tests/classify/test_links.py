"""Models on a graph of documents, on texts that say nothing and links that say everything."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pytest

from tests import own_models
from tg_textgraph import InputError, TextGraphClassifier
from tg_textgraph.classify import Evaluation, compare, suspect_labels
from tg_textgraph.cli import main
from tg_textgraph.graph import Relation, edge_type_ids
from tg_textgraph.text import Corpus

RANDOM = np.random.default_rng(0)
Y = np.arange(120) % 2
CITES = (Y[:, None] == Y) & (RANDOM.random((120, 120)) < 0.08) & ~np.eye(120, dtype=bool)
TABLE = pd.DataFrame(
    {
        "paper": [f"p{row}" for row in range(120)],
        "text": [" ".join(f"w{k}" for k in RANDOM.integers(12, size=6)) for _ in Y],
        "label": np.array(["even", "odd"])[Y],
        "split": ["train"] * 90 + ["test"] * 30,
        "cites": ["; ".join(f"p{k}" for k in np.flatnonzero(row)) for row in CITES],
        "by": [f"Team {row % 6}|Solo{row}" for row in range(120)],
    }
)
SMALL = {"hidden_channels": 16, "max_epochs": 40}
MODELS = {
    "skip-gcn": {},
    "text-gcn": {"model": "text-gcn", "model_options": SMALL},
    "gated-gcn": {"model": "gated-gcn", "model_options": SMALL, "topics": 2},
    "sgc": {"model": "sgc", "transductive": True},
    "wide-mlp": {"model": "wide-mlp", "model_options": SMALL | {"learning_rate": 0.05}},
    "own": {"model": own_models.Relational, "model_options": {"max_epochs": 20}},
}


def corpus(**columns):
    return Corpus(TABLE.text, TABLE.label, TABLE.split, TABLE.paper, **columns)


LINKED = corpus(links=TABLE.cites)
NAMED = corpus(nodes=TABLE[["by"]])


@pytest.mark.parametrize("documents", [LINKED, NAMED], ids=["links", "nodes"])
@pytest.mark.parametrize("name", MODELS)
def test_a_model_learns_from_links_and_names_and_saves_them(name, documents, tmp_path):
    classifier = TextGraphClassifier(**MODELS[name])
    assert Evaluation.run(classifier, documents).scores.accuracy >= 0.8
    classifier.save(tmp_path)
    assert "solo" not in (tmp_path / "model.json").read_text().lower()
    code = {"model": own_models.Relational} if name == "own" else {}
    loaded = TextGraphClassifier.load(tmp_path, **code)
    expected = classifier.predict_proba(documents)
    np.testing.assert_allclose(loaded.predict_proba(documents), expected, atol=1e-5)
    np.testing.assert_allclose(
        loaded.predict_proba(documents.select([100]))[0], expected[100], atol=1e-5
    )


@pytest.fixture(scope="module")
def fitted():
    return TextGraphClassifier("sgc").fit(LINKED)


def test_a_new_document_is_linked_to_and_from_saved_ones(fitted):
    graph = fitted.graph_of(LINKED.select([100]))
    for relation, linked in {"cites": CITES[:90, 100], "rev_cites": CITES[100, :90]}.items():
        kind = edge_type_ids(graph)["document", relation, "document"]
        sources = graph.edge_index[0, (graph.edge_type == kind) & (graph.edge_index[1] == 0)]
        assert {graph.name[node] for node in sources} == {f"p{k}" for k in np.flatnonzero(linked)}


def test_every_way_of_predicting_reads_the_links(fitted):
    new = LINKED.select(range(90, 120))
    expected = fitted.predict_proba(new)
    assert not np.allclose(fitted.predict_proba(new.texts), expected, atol=0.05)
    table = TABLE[90:].rename(columns={"paper": "id"})
    by_table = TextGraphClassifier("sgc").fit(
        Corpus(TABLE[["text"]], TABLE.label, TABLE.split, TABLE.paper, links=TABLE.cites)
    )
    np.testing.assert_allclose(by_table.predict_proba(table), expected, atol=1e-5)
    assert [row[2] for row in fitted.predict_stream([new])] == pytest.approx(expected.max(axis=1))
    assert fitted.explain(new.select([0])).probability == pytest.approx(expected[0].max(), abs=1e-5)
    wordless = Corpus([""], links=["p1, p3, nowhere"])
    with pytest.warns(UserWarning, match="no document has: 1 of them"):
        assert fitted.predict(wordless).tolist() == ["odd"]


def test_unlabelled_documents_bring_their_links():
    rest = LINKED.select(range(60, 120))
    classifier = TextGraphClassifier("sgc", transductive=True)
    classifier.fit(LINKED.select(range(60)), unlabelled=rest)
    assert classifier.summary_["links_columns"] == {"cites": {"links": CITES.sum(), "unknown": 0}}
    assert (classifier.transduction_[60:] == TABLE.label[60:]).mean() > 0.9


def test_suspects_are_judged_with_their_links():
    labels = TABLE.label.where(TABLE.index != 7, "even")
    mistaken = Corpus(TABLE.text, labels, TABLE.split, TABLE.paper, links=TABLE.cites)
    assert "p7" in [s.id for s in suspect_labels(TextGraphClassifier("sgc"), mistaken, 2)[:3]]


def test_a_matrix_reaches_the_nodes_that_are_scored():
    relations = {"cites": Relation("document", "document", CITES)}
    options = {"transductive": True, "graph_options": {"relations": relations}}
    assert Evaluation.run(TextGraphClassifier("sgc", **options), corpus()).scores.accuracy > 0.9


def test_no_scored_copy_reads_its_own_original_or_a_name_of_its_own():
    vectors = dict(zip(TABLE.text, RANDOM.normal(size=(120, 8)), strict=True))
    relations = {
        "same": Relation("document", "document", lambda s, t: [[a == b for b in t] for a in s]),
        "near": Relation.nearest(lambda texts: [vectors[text] for text in texts], 3, "document"),
    }
    own = corpus(links=TABLE.cites + "; " + TABLE.paper, nodes=TABLE[["by"]])
    graph = TextGraphClassifier("sgc", graph_options={"relations": relations}).fit(own).graph_
    read = [(graph.name[s], graph.name[t]) for s, t in graph.edge_index.T.tolist() if t < 90]
    assert ("Team 0", "p0") in read
    assert not [pair for pair in read if pair[0] == pair[1] or pair[0].startswith("Solo")]


def test_a_model_that_cannot_use_links_refuses_them(fitted):
    with pytest.raises(InputError, match="texting has no graph of documents"):
        TextGraphClassifier("texting").fit(NAMED)
    with pytest.raises(InputError, match="texting has no graph of documents"):
        compare(LINKED, ["svm", "texting"])
    with pytest.raises(InputError, match="A stream holds no graph of documents"):
        TextGraphClassifier().fit_stream([LINKED])
    with pytest.raises(InputError, match="no node column, so it cannot use 'by'"):
        fitted.predict(NAMED)


def test_the_commands_take_the_columns_and_predict_remembers_them(tmp_path, monkeypatch, capsys):
    def predict(table, *flags):
        table.to_csv("new.csv", index=False)
        assert main(["predict", "model", "new.csv", *flags]) == 0
        printed = capsys.readouterr()
        return [row["confidence"] for row in csv.DictReader(io.StringIO(printed.out))], printed.err

    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("papers.csv", index=False)
    columns = ["--id-column", "paper", "--links-column", "cites", "--node-column", "by", "--quiet"]
    monkeypatch.setattr("tg_textgraph.cli.train._write_report", lambda *_, **__: None)
    assert main(["train", "papers.csv", "--model", "sgc", "--out", "model", *columns]) == 0
    assert f"Links     {CITES.sum()} in 'cites'\nNodes     126 in 'by'" in capsys.readouterr().out
    expected = TextGraphClassifier.load("model").predict_proba(
        corpus(links=TABLE.cites, nodes=TABLE[["by"]]).select(range(90, 120))
    )
    new = TABLE[90:].drop(columns=["label", "split"])
    found, _ = predict(new)
    assert list(map(float, found)) == pytest.approx(expected.max(axis=1), abs=1e-4)
    renamed = new.rename(columns={"cites": "refs"})
    assert predict(renamed, "--links-column", "refs")[0] == found
    without, said = predict(renamed)
    assert without != found
    assert "'cites', which this file lacks" in said

    assert (
        main(["compare", "papers.csv", "--models", "svm,sgc", "--seeds", "1", "--json", *columns])
        == 0
    )
    assert json.loads(capsys.readouterr().out)["models"]["sgc"]["difference"] > 0.2
