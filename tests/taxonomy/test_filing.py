import csv
import io
import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import toy
from tg_textgraph import InputError, TextGraphClassifier
from tg_textgraph.classify import Schedule, train
from tg_textgraph.classify.hierarchy import descend, number_tree
from tg_textgraph.cli import main
from tg_textgraph.encoders.documents import DocumentEncoder
from tg_textgraph.graph import graph_counts
from tg_textgraph.nn import TextGCN
from tg_textgraph.taxonomy import Node, Taxonomy, assign
from tg_textgraph.text import Corpus, sample_corpus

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
        (TREE, {"min_fit": -1}, "min_fit"),
        (TREE, {"graph_options": {"windows": 3}}, "no option"),
        (TREE, {"multi_label": "yes"}, "multi_label"),
    ],
)
def test_bad_input_is_refused_before_the_encoder_loads(taxonomy, options, message):
    with pytest.raises(InputError, match=message):
        assign(TEXTS, taxonomy, encoder="no/such-model", **options)


@pytest.mark.parametrize("has_encoder", [False, True])
def test_the_command_and_predict_agree(tmp_path, tiny_bert, capsys, has_encoder):
    corpus, out = tmp_path / "corpus.txt", tmp_path / "out"
    corpus.write_text("\n".join([*TEXTS, *OTHERS[:40]]))
    (tmp_path / "tree.txt").write_text("=living\n  animal\n  fruit\nmade\n  tool\n  vehicle\n")
    flags = ["--taxonomy", str(tmp_path / "tree.txt"), "--encoder"]
    flags += [tiny_bert, "--no-cache"] if has_encoder else ["none"]
    assert main(["assign", str(corpus), *flags, "--out", str(out), "--terms"]) == 0
    assert "Fit nowhere" in capsys.readouterr().out
    header, *rows = csv.reader((out / "assignments.csv").read_text().splitlines())
    assert header == ["id", "label", "path", "confidence", "terms", "level_1", "level_2"]
    if not has_encoder:  # That encoder's weights are random, so its filing is arbitrary.
        assert rows[0][:3] == ["0", "animal", "'=living > animal"]
        assert [row[1] for row in rows[:120]] == KINDS
    assert (out / "taxonomy.html").is_file()

    assert main(["predict", str(out), str(corpus)]) == 0
    _, *again = csv.reader(io.StringIO(capsys.readouterr().out))
    assert [row[:2] for row in again] == [row[:2] for row in rows]


def test_results_have_levels_kept_columns_and_counts(tmp_path):
    rows = [("text", "path", "shop"), *((text, "=a", f"s{row}") for row, text in enumerate(TEXTS))]
    with (tmp_path / "corpus.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    (tmp_path / "tree.txt").write_text("living > animal\nliving > fruit\ntool\n")
    flags = ["--taxonomy", str(tmp_path / "tree.txt"), "--encoder", "none", "--no-labels"]
    flags += ["--keep", "shop", "--keep", "path", "--out", str(tmp_path / "out")]
    assert main(["assign", str(tmp_path / "corpus.csv"), *flags]) == 0
    header, *rows = csv.reader((tmp_path / "out/assignments.csv").read_text().splitlines())
    assert header[4:] == ["level_1", "level_2", "shop", "input_path"]
    assert [row[4:] for row in rows[1:4]] == [
        ["living", "fruit", "s1", "'=a"],
        ["tool", "", "s2", "'=a"],
        ["", "", "s3", "'=a"],
    ]
    counts = csv.DictReader((tmp_path / "out/counts.csv").read_text().splitlines())
    assert [(row["path"], row["documents"], row["own"]) for row in counts] == [
        ("living", "60", "0"),
        ("living > animal", "30", "30"),
        ("living > fruit", "30", "30"),
        ("tool", "30", "30"),
        ("", "30", "30"),
    ]


def test_a_merged_topic_is_filed_by_the_terms_of_all_its_parts():
    parts = [
        Node(f"group {i}", terms=[*toy.KINDS[kind], *toy.PLACES[kind]])
        for i, kind in enumerate(toy.KINDS)
    ]
    tree = Taxonomy(Node("ROOT", children=parts))
    tree.merge("group 1", "group 0")
    assert labels(assign(TEXTS, tree, encoder=None)) == [f"group {i}" for i in (0, 0, 2, 3)] * 30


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
@pytest.mark.parametrize("greedy", [False, True])
def test_descending_equals_a_plain_walk(greedy, draws, seed):
    parents = {child: draw % child for child, draw in enumerate(draws, 1)}
    names, above = number_tree(parents)
    own = dict(zip(names, np.random.default_rng(seed).dirichlet([0.3] * len(names)), strict=True))

    def children(node):
        return [child for child in parents if parents[child] == node]

    def mass(node):
        return own[node] + sum(map(mass, children(node)))

    node = max(children(0), key=mass)
    node = node if mass(node) > own[0] else 0
    while node and (best := max(children(node), key=mass, default=None)):
        if mass(best) <= (own[node] if greedy else mass(node) / 2):
            break
        node = best
    (found,), (confidence,) = descend(np.array([list(own.values())]), above, greedy)
    assert (names[found], confidence) == (node, pytest.approx(mass(node) if node else own[0]))


TWINS = {"living": {"kinds": ["animal", "fruit"]}, "made": {"kinds": ["tool", "vehicle"]}}


def test_a_name_under_two_parents_is_labelled_by_its_path():
    filing = assign(TEXTS, TWINS, encoder=None)
    assert filing.assignments[2].path == ("made", "kinds", "tool")
    assert [len(filing.documents()[f"{top} > kinds"]) for top in TWINS] == [60, 60]


def test_test_rows_are_scored_by_level_whether_labelled_by_name_or_by_path():
    given = ["living > kinds > animal", "FRUIT", "vehicle", "living > living > kinds > fruit"] * 30
    filing = assign(Corpus(TEXTS, given, ["test"] * 120), TWINS, encoder=None)
    assert filing.scores.levels == [0.75, 0.75, 0.5]
    assert assign(TEXTS, TWINS, encoder=None).scores is None


def test_aliases_and_descriptions_guide_filing_and_the_official_name_stays():
    nodes = [Node("A-1", aliases=["animal"]), Node("B-2", description="Any fruit.")]
    tree = Taxonomy(Node("ROOT", children=[*nodes, Node("tool"), Node("vehicle")]))
    assert labels(assign(TEXTS, tree, encoder=None)) == ["A-1", "B-2", "tool", "vehicle"] * 30


def test_a_missing_topic_is_proposed_with_its_documents(tmp_path):
    filing = assign(TEXTS, ["animal", "fruit", "tool"], encoder=None)
    assert labels(filing) == ["animal", "fruit", "tool", None] * 30
    (branch,) = filing.missing
    assert sorted(branch.rows) == list(range(3, 120, 4))
    assert set(branch.terms) <= {"vehicle", *toy.KINDS["vehicle"], *toy.PLACES["vehicle"]}
    filing.save_missing(tmp_path / "missing.csv")
    assert len((tmp_path / "missing.csv").read_text().splitlines()) == 31
    assert None not in labels(assign(TEXTS, ["animal", "fruit", "tool"], encoder=None, min_fit=0))


SENTENCES = [
    f"The {toy.KINDS[kind][i % 8]} is a {kind} for the {toy.PLACES[kind][i % 5]}."
    for i in range(30)
    for kind in toy.KINDS
]
PAIRS = [f"{SENTENCES[row]} {SENTENCES[row + 2]}" for row in range(0, 60, 4)]


def test_several_topics_each_come_with_their_sentence():
    filing = assign(
        [*PAIRS, *SENTENCES], ["animal", "fruit", "tool"], encoder=None, multi_label=True
    )
    found = [{place.label for place in own} for own in filing.places]
    assert found == [{"animal", "tool"}] * 15 + [{"animal"}, {"fruit"}, {"tool"}, set()] * 30
    for row in range(15):
        assert filing.evidence[row]["animal"] == SENTENCES[4 * row]
        assert filing.evidence[row]["tool"] == SENTENCES[4 * row + 2]
    assert len(filing.documents()["tool"]) == 45
    why = filing.classifier.explain(PAIRS[0], "tool")
    assert "".join(passage for passage, _ in why.passages) == filing.evidence[0]["tool"]


def test_a_documents_own_labels_stand_among_several():
    given = [["animal", "fruit"], [], *[None] * 133]
    filing = assign([*PAIRS, *SENTENCES], list(toy.KINDS), given, encoder=None, multi_label=True)
    assert {place.label for place in filing.places[0]} == {"animal", "fruit"}


def test_the_saved_model_gives_the_same_topics_and_sentences(tmp_path, capsys):
    corpus, out = tmp_path / "corpus.txt", tmp_path / "out"
    corpus.write_text("\n".join([*PAIRS, *SENTENCES]))
    (tmp_path / "tree.txt").write_text("living > animal\nliving > fruit\nmade > tool\n")
    flags = ["--taxonomy", str(tmp_path / "tree.txt"), "--encoder", "none", "--multi-label"]
    assert main(["assign", str(corpus), *flags, "--out", str(out)]) == 0
    capsys.readouterr()
    rows = list(csv.DictReader((out / "assignments.csv").read_text().splitlines()))
    assert (rows[0]["label"], rows[0]["path"]) == ("animal|tool", "living > animal|made > tool")
    assert main(["predict", str(out), str(corpus)]) == 0
    again = csv.DictReader(io.StringIO(capsys.readouterr().out))
    assert [(r["label"], r["evidence"]) for r in again] == [
        (r["label"], r["evidence"]) for r in rows
    ]
    assert main(["predict", str(out), str(corpus), "--json"]) == 0
    assert set(json.loads(capsys.readouterr().out.splitlines()[0])["evidence"]) == {
        "animal",
        "tool",
    }


@pytest.mark.parametrize("multi_label", [False, True])
def test_each_text_is_encoded_once_without_a_cache(multi_label, tiny_bert, monkeypatch, tmp_path):
    seen, encode = Counter(), DocumentEncoder.__call__

    def counting(self, texts):
        seen.update(text for text in texts if isinstance(text, str))
        return encode(self, texts)

    monkeypatch.setattr(DocumentEncoder, "__call__", counting)
    texts = list(dict.fromkeys(text.split(". ")[0] for text in TEXTS))
    options = {"encoder": tiny_bert, "encoder_options": {"cache": False}}
    filing = assign(texts, TREE, multi_label=multi_label, **options)
    filing.save_csv(tmp_path / "assignments.csv", terms=True)
    assert {seen[text] for text in texts} == {1}


def test_a_tree_of_ten_thousand_topics_is_filed_under():
    tree = {f"aisle{i}": [f"shelf{i}x{j}" for j in range(100)] for i in range(100)}
    with pytest.warns(UserWarning, match="hardly uses"):
        filing = assign(TEXTS, tree | {"stock": list(toy.KINDS)}, encoder=None)
    assert labels(filing) == KINDS


def test_a_name_that_is_a_stop_word_or_unused_matches_nothing():
    texts = [f"{text} I like it." for text in SENTENCES]
    with pytest.warns(UserWarning, match="hardly uses"):
        filing = assign(texts, [*toy.KINDS, "IT", "zzzz"], encoder=None, multi_label=True)
    assert [[place.label for place in own] for own in filing.places] == [[kind] for kind in KINDS]


def test_a_label_that_nearly_names_a_topic_is_refused():
    with pytest.raises(InputError, match="'tools' names no topic, but is close to 'tool'"):
        assign(TEXTS, list(toy.KINDS), ["tools", *[None] * 119], encoder=None)
    with pytest.raises(InputError, match="'animals' names no topic, but is close to 'animal'"):
        assign(TEXTS, list(toy.KINDS), ["animals", *[None] * 119], encoder=None)


def test_a_label_that_names_several_topics_gets_a_warning():
    with pytest.warns(UserWarning, match="several topics.*'kinds'"):
        filing = assign(TEXTS, TWINS, ["kinds", *[None] * 119], encoder=None)
    assert filing.assignments[0].path[:2] == ("living", "kinds")


@pytest.mark.parametrize("multi_label", [False, True])
def test_a_small_corpus_that_never_names_its_topics_is_filed(pretrained, multi_label):
    corpus, options = sample_corpus(), {"encoder_options": pretrained, "multi_label": multi_label}
    filing = assign(corpus.texts, ["sport", "food", "business", "science"], **options)
    assert np.mean(np.array(labels(filing)) == corpus.labels) > 0.7


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("multi_label", [False, True])
def test_the_model_counts_only_the_labels_that_it_was_given(multi_label):
    texts = ["A ripe apple. An apple and a plum.", "A fast car. A car and a bus."] * 5
    labels = ["apple", "car", "apple", *[None] * 7]
    options = {"encoder": None, "min_fit": 0, "multi_label": multi_label}
    summary = assign(texts, ["apple", "car"], labels, **options).classifier.summary_
    assert summary["rows"] == {"labelled": 3, "validated": 0, "unlabelled": 7}
