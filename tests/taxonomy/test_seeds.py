import gzip
import json

import pandas as pd
import pytest

from tg_textgraph import InputError
from tg_textgraph.taxonomy.io.seeds import read_seeds, read_tree

NESTED = {"heart disease": ["angina", {"arrhythmia": ["flutter"]}], "cancer": None}
EDGES = {
    ("ROOT", "heart disease"),
    ("ROOT", "cancer"),
    ("heart disease", "angina"),
    ("heart disease", "arrhythmia"),
    ("arrhythmia", "flutter"),
}


def edges_of(seeds):
    assert not seeds.problems
    pairs = seeds.taxonomy.edges()
    return {
        (parent.name.replace("_", " "), child.name.replace("_", " ")) for parent, child in pairs
    }


@pytest.mark.parametrize(
    "text",
    [
        "ROOT\theart_disease cancer\nheart_disease\tangina arrhythmia\narrhythmia\tflutter\n",
        "\ufeff# mine\r\narrhythmia\tflutter\r\n\r\nroot\theart_disease  cancer \r\n"
        "Heart_Disease\tangina\tarrhythmia",
        "ROOT    heart_disease cancer\nheart_disease  angina arrhythmia\narrhythmia flutter\n",
        "ROOT\theart disease, cancer\nheart disease\tangina; arrhythmia\narrhythmia\tflutter"
        "\ncancer\n",
        "heart disease\n  angina\n  arrhythmia\n    flutter\ncancer\n",
        "ROOT\n\theart disease\n\t\tangina\n\t\tarrhythmia\n\t\t\tflutter\n\tcancer\n",
        "# Seeds\n- heart disease:\n    * angina\n    * arrhythmia\n      1. flutter\n\n-\tcancer",
        '"ROOT";"heart_disease cancer"\nheart_disease;angina;arrhythmia\narrhythmia,flutter,\n;;\n',
        f"```json\n// mine\n{json.dumps(NESTED)}\n```",
        "Parent;Child\nheart disease;angina\nheart disease;arrhythmia\n;\n"
        "arrhythmia;flutter\ncancer;",
        'parent,child,seed\n,"heart disease",x\nROOT,cancer\nheart disease, angina\n'
        "heart disease,arrhythmia\narrhythmia,flutter",
        json.dumps(NESTED),
        json.dumps({"ROOT": NESTED}, indent=2),
        json.dumps(
            {
                "name": "ROOT",
                "children": [{"name": "cancer"}, {"heart disease": NESTED["heart disease"]}],
            }
        ),
    ],
)
def test_every_format_gives_the_same_tree(tmp_path, text):
    (tmp_path / "seeds").write_bytes(text.encode())
    assert edges_of(read_seeds(tmp_path / "seeds")) == EDGES


def test_a_stray_tab_among_children_joins_none_of_them():
    assert {child for _, child in edges_of(read_seeds("ROOT\ta b_c\td"))} == {"a", "b c", "d"}


def test_the_table_of_edges_and_an_edited_result_read_back(tmp_path):
    taxonomy = read_seeds(NESTED).taxonomy
    taxonomy.save_csv(tmp_path / "taxonomy.csv")
    assert edges_of(read_seeds(tmp_path / "taxonomy.csv")) == EDGES
    stored = taxonomy.to_dict() | {"format_version": "1"}
    assert edges_of(read_seeds(stored)) == EDGES
    stored["root"]["childs"] = []
    with pytest.raises(InputError, match="unknown keys 'childs'"):
        read_seeds(stored)


def test_python_values_text_and_earlier_results():
    earlier = read_seeds(NESTED).taxonomy
    text = "heart disease\n  angina\n  arrhythmia\n    flutter\ncancer"
    for source in (NESTED, text, earlier, earlier.to_dict()):
        assert edges_of(read_seeds(source)) == EDGES
    assert read_seeds(earlier).taxonomy.root is not earlier.root


def test_structural_problems_are_all_collected():
    problems = read_seeds("ROOT\ta b\na\tc\nc\ta\nd\td\nb\te\nf\te\n").problems
    assert problems == [
        "These seeds form a cycle: a > c > a.",
        "'d' has no parent. List it after ROOT or another seed.",
        "'f' has no parent. List it after ROOT or another seed.",
    ]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("absent.txt", "no seed file"),
        ("\n\n", "0 seeds"),
        ('parent,child\na,"b\na,c\n', "do not pair up"),
        ("a\n    b\n  c\n", "lines up"),
        ('{"a": ["b"],\n', "JSON"),
        ('{"a": ["b"],\n"a": ["c"]}', "repeats"),
        ({"a": [1]}, "Under 'a' is 1"),
        ("".join(f"{' ' * i}n{i}\n" for i in range(30)), "20 levels"),
        ([f"n{i}" for i in range(50_001)], "more than 50,000 seeds"),
    ],
)
def test_unreadable_seeds_are_explained(source, message):
    with pytest.raises(InputError, match=message):
        read_seeds(source)


def test_a_lone_child_keeps_its_spaces_and_root_may_be_a_topic():
    assert ("a b", "c d") in edges_of(read_seeds("ROOT\ta b\te\na b\tc d"))
    assert edges_of(read_seeds("root\n  carrot")) == {("ROOT", "root"), ("root", "carrot")}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("# animal\n- horse\n\n# fruit\n- apple", "each heading a bullet"),
        ({"name": "a", "subtopics": ["b"]}, "not 'subtopics'"),
        ([("animal", "horse")], "a list in a list"),
    ],
)
def test_shapes_that_would_lose_seeds_are_refused(source, message):
    with pytest.raises(InputError, match=message):
        read_seeds(source)


SHOP = ["Clothing", "Clothing > Clothing", "Clothing > Accessories", "Toys", "Toys > Accessories"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("paths.txt", "Clothing > Clothing\nClothing > Accessories\nToys > Accessories\n"),
        (
            "paths.csv",
            "id;path\r\n1;Clothing > Clothing\r\n2;Clothing > Accessories\r\n"
            "3;Toys > Accessories\r\n",
        ),
        (
            "levels.csv",
            "Level 1,Level 2\nClothing,Clothing\nClothing,Accessories\nToys,Accessories\n",
        ),
        (
            "ids.csv",
            "id,name,parent_id\n1,Clothing,\n2,Clothing,1\n3,Accessories,1\n"
            "4,Toys,\n5,Accessories,4\n",
        ),
        ("outline.txt", "Clothing\n  Clothing\n  Accessories\nToys\n  Accessories\n"),
    ],
)
def test_a_real_tree_repeats_names(tmp_path, name, content):
    (tmp_path / name).write_text(content, encoding="utf-8-sig")
    assert [" > ".join(path) for path, _ in read_tree(tmp_path / name).paths()] == SHOP


@pytest.mark.parametrize(
    "content", ["parent,child\nfood,fish\nfood,meat\n", "Child\tParent\nfish\tfood\nmeat\tfood\n"]
)
def test_an_edge_table_in_either_order(tmp_path, content):
    (tmp_path / "edges.csv").write_text(content)
    assert [path for path, _ in read_tree(tmp_path / "edges.csv").paths()] == [
        ("food",),
        ("food", "fish"),
        ("food", "meat"),
    ]


def test_shopifys_tree_is_within_the_limits(shared):
    assert len(read_tree(shared / "taxonomy/shopify_product.tsv.gz")) > 10_000


def paths_of(source, **options):
    return [" > ".join(path) for path, _ in read_tree(source, **options).paths()]


def test_siblings_that_differ_by_a_full_stop_are_one_topic():
    assert paths_of("food > fish\nfood. > meat\n") == ["food", "food > fish", "food > meat"]


@pytest.mark.parametrize("header", ["label", "Categories", "class name", "Level 1", "classes"])
def test_the_header_of_one_column_is_no_topic(tmp_path, header):
    table = pd.DataFrame({header: ["sport", "Food, Drink"]})
    table.to_csv(tmp_path / "a.csv", index=False)
    table.to_excel(tmp_path / "a.xlsx", index=False)
    assert paths_of(tmp_path / "a.csv") == paths_of(tmp_path / "a.xlsx") == ["sport", "Food, Drink"]
    (tmp_path / "a.csv").write_text(f'My report\n""\n{header}\nsport\n')
    assert paths_of(tmp_path / "a.csv") == ["sport"]
    with pytest.raises(InputError, match="is a header, remove it"):
        read_tree(f"{header}\nsport\nfood")


@pytest.mark.parametrize("last", ["Total", "Grand total:", '"TOTAL",,', "Total,2"])
@pytest.mark.parametrize("rows", ["sport\nfood", "sport > golf\nfood"])
def test_a_total_below_one_column_is_refused(tmp_path, rows, last):
    (tmp_path / "a.csv").write_text(f"category\n{rows}\n{last}\n")
    with pytest.raises(InputError, match="is a row of totals, remove it"):
        read_tree(tmp_path / "a.csv")


def test_total_is_a_topic_elsewhere(tmp_path):
    (tmp_path / "a.csv").write_text("category\nTotal\nShell\nTotal football\n")
    assert paths_of(tmp_path / "a.csv") == ["Total", "Shell", "Total football"]
    assert paths_of("Shell\nBP\nTotal") == ["Shell", "BP", "Total"]


@pytest.mark.parametrize(
    "name", ["<b>Tea</b>", "Hot<br>tea", "Tea<br />", '<a href="/t?a>b" lang=en>Tea</a> leaves']
)
def test_an_html_tag_is_part_of_its_name(tmp_path, name):
    assert paths_of(f"Drinks\n{name}") == ["Drinks", name]
    assert paths_of(f"Drinks>{name}\n") == ["Drinks", f"Drinks > {name}"]
    cells = ["Drinks", name]
    for header in ("category", "path"):
        pd.DataFrame({header: cells, "description": "Any."}).to_csv(tmp_path / "a.csv", index=False)
        assert paths_of(tmp_path / "a.csv") == cells
    assert read_tree(f"Drinks > {name} > Green\n")[name].children[0].name == "Green"


def test_a_comparison_in_a_path_is_no_html_tag():
    assert paths_of("a<b > c\n") == ["a<b", "a<b > c"]


def test_a_first_topic_is_no_header(tmp_path):
    (tmp_path / "a.csv").write_text("family\nchildren\n")
    assert paths_of(tmp_path / "a.csv") == ["family", "children"]
    assert paths_of("topic\n  sport") == ["topic", "topic > sport"]


@pytest.mark.parametrize(
    "text",
    [
        "Unique ID,Parent ID,Name,Tier 1,Tier 2\n1,,Drinks,Drinks,\n2,1,Tea,Drinks,Tea\n",
        "Name,Tier 1,Tier 2\nDrinks,Drinks,\nTea,Drinks,Tea\n",
        "Category,Level 1,Level 2\nDrinks,Drinks,\nTea,,Tea\n",
        "category,subcategory,label\nDrinks,Tea,tea\n",
        "Level 1,Name\nDrinks,Tea\n",
        "category,subcategory,count\nDrinks,,1\nDrinks,Tea,2\nTotal,,3\n",
    ],
)
def test_each_row_of_a_table_is_one_topic(text):
    assert paths_of(text) == ["Drinks", "Drinks > Tea"]


@pytest.mark.parametrize(
    ("name", "text", "format"),
    [
        ("a.yml", "fruit:\n  apple:\n", "YAML"),
        ("a.txt", "- name: fruit\n  children:\n    - name: apple\n", "YAML"),
        ("a.txt", "fruit: [apple, pear]\n", "YAML"),
        ("a.txt", "@prefix skos: <http://www.w3.org/2004/02/skos/core#> .\n", "SKOS"),
        ("a.txt", '<?xml version="1.0"?>\n<rdf:RDF/>\n', "SKOS"),
        ("a.json", '{"@context": {}, "@graph": []}', "SKOS"),
        ("a.ttl", "ex:a a skos:Concept .\n", "SKOS"),
    ],
)
def test_markup_is_refused_by_its_name(tmp_path, name, text, format):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{format}.* is not read"):
        read_tree(tmp_path / name)


def test_an_edge_file_keeps_every_edge(tmp_path):
    path = tmp_path / "a.tsv.gz"
    path.write_bytes(gzip.compress(b"class\ttype\ntype\t#1\nclass\t#1\n"))
    expected = ["class", "class > type", "class > type > #1", "class > #1"]
    assert paths_of(path, edges=True) == expected
    assert paths_of("child\tparent\nfish\tfood", edges=True) == ["food", "food > fish"]
    with pytest.raises(InputError, match="'1', 'fish', 'food' is not a parent"):
        read_tree("1\tfish\tfood", edges=True)


def test_our_table_reads_back_unchanged(tmp_path):
    about = {"description": "One.\n\n# Two\nname: x", "aliases": ["x, y", "a|b"]}
    tree = read_tree([{"name": "#tag", "children": ["=A1", "'=A1", "a->b", "+"], **about}])
    tree.save_csv(tmp_path / "a.csv")
    assert read_tree(tmp_path / "a.csv") == tree
