import csv

import pytest

from tg_textgraph import InputError
from tg_textgraph.taxonomy import Evidence, Node, Taxonomy

ODD = '=SUM(A1) "<x>" \\ é\n'


@pytest.fixture
def taxonomy():
    added = Node(ODD, False, 0.75, [ODD, "other"], [Evidence(f"a {ODD}", "7", [[0, 1]])])
    return Taxonomy(
        Node("ROOT", children=[Node("Big_Cat", children=[added]), Node("-1")]), ["thing"]
    )


def test_json_loads_back(taxonomy, tmp_path):
    taxonomy.save(tmp_path / "a.json")
    assert Taxonomy.load(tmp_path / "a.json") == taxonomy


def test_a_file_of_format_version_1_loads_whole(request):
    taxonomy = Taxonomy.load(request.path.with_name("taxonomy-v1.json"))
    evidence = [Evidence("A goat is an animal.", "3", [[2, 6], [13, 19]])]
    assert taxonomy["animal"].children == [Node("goat", False, 0.9, ["goat", "kid"], evidence)]
    assert taxonomy.root_terms == ["goods"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"format_version": 1, "ro', "a.json"),
        ("[]", "not a saved"),
        ('{"format_version": 3}', "Upgrade"),
    ],
)
def test_a_damaged_or_newer_file_is_named(tmp_path, content, message):
    (tmp_path / "a.json").write_text(content)
    with pytest.raises(InputError, match=message):
        Taxonomy.load(tmp_path / "a.json")


def test_the_terminal_tree(taxonomy):
    assert str(taxonomy) == f"ROOT\n├── Big_Cat  *\n│   └── {ODD!r}  0.75\n└── -1  *"
    assert "big cat" in taxonomy


def test_edges_stay_text_in_a_spreadsheet(taxonomy, tmp_path):
    taxonomy.save_csv(tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(encoding="utf-8", newline="") as file:
        assert list(csv.reader(file))[1:] == [
            ["ROOT", "Big_Cat", "true", "", "", "Big_Cat", "", ""],
            ["ROOT", "-1", "true", "", "", "-1", "", ""],
            ["Big_Cat", f"'{ODD}", "false", "0.75", f"'{ODD}; other", f"Big_Cat > {ODD}", "", ""],
        ]


def test_an_rdf_library_reads_the_skos_file(taxonomy, tmp_path):
    rdflib = pytest.importorskip("rdflib")
    taxonomy.save_skos(tmp_path / "a.ttl")
    graph, skos = rdflib.Graph().parse(tmp_path / "a.ttl"), rdflib.SKOS
    label = {node: str(text) for node, text in graph.subject_objects(skos.prefLabel)}
    assert [(label[a], label[b]) for a, b in graph.subject_objects(skos.broader)] == [
        (ODD, "Big_Cat")
    ]
    assert {label[node] for node in graph.subjects(skos.topConceptOf)} == {"Big_Cat", "-1"}


def test_as_a_pyg_graph(taxonomy):
    data = taxonomy.to_data()
    assert data.validate()
    assert data.name == ["ROOT", "Big_Cat", ODD, "-1"]
    assert data.edge_index.tolist() == [[0, 0, 1], [1, 3, 2]]
    assert data.edge_weight.tolist() == [1, 1, 0.75]


def test_a_file_of_format_version_2_loads_whole(request):
    taxonomy = Taxonomy.load(request.path.with_name("taxonomy-v2.json"))
    assert taxonomy.labels() == ["animal", "animal > other", "fruit", "fruit > other"]
    assert (taxonomy["fruit"].aliases, taxonomy["fruit"].description) == (["fruits"], "Sweet.")
    assert taxonomy.rejected == ["thing"]


@pytest.fixture
def shop():
    def part(name):
        return Node(
            name, children=[Node("Accessories", False, 0.6, children=[Node(f"{name} bags")])]
        )

    return Taxonomy(Node("ROOT", children=[part("Toys"), part("Clothing")]))


def test_a_node_is_found_by_as_much_of_its_path_as_is_needed(shop):
    assert shop["toys > ACCESSORIES"] is shop["Toys", "Accessories"] is shop["Toys"].children[0]
    with pytest.raises(KeyError, match="Clothing > Accessories"):
        shop["Accessories"]


def test_edits(shop):
    shop.rename("Toys > Accessories", "Extras")
    assert shop["Extras"] == Node("Extras", children=[Node("Toys bags")], aliases=["Accessories"])
    shop.move("Extras", "ROOT")
    shop.merge("Extras", "Accessories")
    shop.reject("Toys")
    assert [" > ".join(path) for path, node in shop.paths() if node.seed][1:] == [
        "Clothing > Accessories",
        "Clothing > Accessories > Clothing bags",
        "Clothing > Accessories > Toys bags",
    ]
    assert (shop.rejected, shop["Accessories"].aliases) == (["Toys"], ["Extras"])


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (("move", "Toys", "Toys bags"), "lies below"),
        (("move", "Toys > Accessories", "Clothing"), "Merge the two"),
        (("rename", "Toys", "clothing"), "Merge the two"),
        (("reject", "ROOT"), "no topic"),
    ],
)
def test_an_impossible_edit_changes_nothing(shop, edit, message):
    before = shop.to_dict()
    with pytest.raises(InputError, match=message):
        getattr(shop, edit[0])(*edit[1:])
    assert shop.to_dict() == before


def test_the_skos_file_quotes_documents_only_on_request(taxonomy, tmp_path):
    taxonomy["Big_Cat"].evidence = [Evidence("A goat is an animal.", "3", [])]
    taxonomy.save_skos(tmp_path / "a.ttl")
    taxonomy.save_skos(tmp_path / "b.ttl", evidence=True)
    assert "A goat is an animal." not in (tmp_path / "a.ttl").read_text("utf-8")
    assert "A goat is an animal." in (tmp_path / "b.ttl").read_text("utf-8")
