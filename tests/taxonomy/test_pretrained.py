"""The default procedure with its real models and shipped weights."""

import json
from itertools import permutations

import pytest

from tests import toy
from tg_textgraph import InputError
from tg_textgraph.cli import main
from tg_textgraph.nn import RelationClassifier, hypernymy
from tg_textgraph.taxonomy import CoRel, Taxonomy, read_tree
from tg_textgraph.taxonomy.io.terms import read_terms

pytest.importorskip("nltk")

TEXTS = toy.documents()
TREE = {"animal": {"fish": ["salmon", "cod"], "bird": ["robin", "crow"]}, "tool": ["saw", "drill"]}


@pytest.mark.parametrize("seeds", [toy.SEEDS, ["animal", "fruit", "tool"]])
def test_topics_get_children_of_their_kind_with_or_without_examples(pretrained, seeds, device):
    taxonomy = CoRel(**pretrained, device=device).fit(TEXTS, seeds)
    found = {
        kind: [node.name.split()[-1] for node in taxonomy[kind].descendants()] for kind in seeds
    }
    assert all(set(names) <= set(toy.KINDS[kind]) for kind, names in found.items())
    assert sum(not node.seed for node in taxonomy) >= 6


def test_a_peer_of_the_seeds_becomes_a_topic_and_a_compound_goes_under_its_head(pretrained):
    taxonomy = CoRel(**pretrained).fit(TEXTS, toy.SEEDS)
    assert [topic.name for topic in taxonomy.level(1) if not topic.seed] == ["vehicle"]
    assert "vehicle > truck" in taxonomy
    assert "goat > mountain goat" in taxonomy


def test_a_seeds_other_spelling_joins_its_cluster(pretrained):
    spellings = ["jewelry", "jewellery"]
    texts = [t.replace("vehicle", spellings[row // 8 % 2]) for row, t in enumerate(TEXTS)]
    taxonomy = CoRel(**pretrained, min_score=0.3).fit(texts, toy.SEEDS | {"jewelry": []})
    assert taxonomy["jewelry"].terms[:2] == spellings
    assert "jewellery" not in taxonomy


def test_a_rejected_name_does_not_return_in_another_spelling(pretrained):
    spellings = ["yogurt", "yoghurt"]
    texts = [t.replace("mango", spellings[row // 8 % 2]) for row, t in enumerate(TEXTS)]
    corel = CoRel(**pretrained, language_model=None, min_score=0.2, depth=2)
    assert "yoghurt" in corel.fit(texts, toy.SEEDS)
    reviewed = read_tree(toy.SEEDS)
    reviewed.reject(reviewed.add("yogurt", "fruit"))
    assert not [term for node in corel.fit(texts, reviewed) for term in node.terms if "yog" in term]


def test_any_term_gets_a_ranked_list_of_parents(pretrained, device):
    terms = ["trout", "sparrow", "screwdriver", "parliamentary democracy", "fish"]
    found = CoRel(**pretrained, device=device).rank_parents(terms, TREE, count=99)
    assert [ranked[0][0] for ranked in found.values()] == ["fish", "bird", "tool", "ROOT", "animal"]
    for ranked in found.values():
        chances = [chance for _, chance in ranked]
        assert chances == sorted(chances, reverse=True)
        assert sum(chances) == pytest.approx(1)
    assert not {"fish", "salmon", "cod"} & dict(found["fish"]).keys()


def test_a_judge_also_decides_where_a_term_is_placed(pretrained):
    corel = CoRel(**pretrained, judge=lambda pairs: [parent == "bird" for parent, _ in pairs])
    assert corel.rank_parents(["trout"], TREE)["trout"][0][0] == "bird"


def test_placed_terms_survive_a_rerun_and_can_be_banned(pretrained, tmp_path):
    corpus, seeds, terms = (tmp_path / name for name in ("a.txt", "seeds.json", "terms.txt"))
    corpus.write_text("\n".join(TEXTS))
    seeds.write_text(json.dumps(toy.SEEDS))
    terms.write_text("# New ones\nApricot\n\nscrewdriver\ngoat\nhorse\napricot\n")
    command = ["taxonomy", str(corpus), "--out", str(tmp_path), "--width", "0", "--quiet"]
    command += ["--cache", str(pretrained["cache"])]
    assert main([*command, "--seeds", str(seeds), "--terms", str(terms)]) == 0
    first = Taxonomy.load(result := tmp_path / "taxonomy.json")
    added = {(parent.name, child.name) for parent, child in first.edges() if not child.seed}
    assert added == {("fruit", "Apricot"), ("tool", "screwdriver"), ("animal", "goat")}
    assert [bool(first[name].evidence) for name in ("goat", "Apricot")] == [True, False]
    assert main([*command, "--seeds", str(result), "--ban", "screwdriver"]) == 0
    assert {n.name for n in first} - {n.name for n in Taxonomy.load(result)} == {"screwdriver"}


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.txt", "\ufeffcod\r\n sea bass \r\n"), ("a.csv", "My list\nid;Term\n1;cod\n2;sea bass")],
)
def test_terms_are_lines_or_a_column(tmp_path, name, content):
    (tmp_path / name).write_text(content, encoding="utf-8", newline="")
    assert read_terms(tmp_path / name) == {"cod": "", "sea bass": ""}


@pytest.mark.parametrize("column", ["Description", "definition"])
def test_a_table_of_terms_may_describe_them(tmp_path, column):
    (tmp_path / "a.csv").write_text(f'term,{column}\ncod,"A fish, white"\nowl,\n')
    assert read_terms(tmp_path / "a.csv") == {"cod": "A fish, white", "owl": ""}


@pytest.mark.parametrize(("name", "content"), [("a.csv", "cod,fish"), ("a.txt", "cod\tfish")])
def test_a_table_without_a_term_column_is_refused(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match="one term a line"):
        read_terms(tmp_path / name)


def test_seeds_of_places_get_places(pretrained):
    corel = CoRel(**pretrained, depth=2, width=(0, 9))
    cities = {
        "France": ["Paris", "Lyon", "Marseille", "Bordeaux", "Toulouse", "Nantes"],
        "Japan": ["Tokyo", "Osaka", "Kyoto", "Nagoya", "Sapporo", "Kobe"],
    }
    trips = [
        f"We flew to {country} in the spring. The train from {a} to {b} was late."
        for country, names in cities.items()
        for a, b in permutations(names, 2)
    ]
    seeds = {country: names[:2] for country, names in cities.items()}
    taxonomy = corel.fit(TEXTS + trips, seeds)
    for country, names in cities.items():
        assert {child.name for child in taxonomy[country].children} == set(names)


def test_the_classifier_that_ranked_is_kept_and_has_learned_the_seeds(pretrained):
    corel = CoRel(**pretrained, depth=1, width=0)
    corel.fit(TEXTS, {"animal": ["stable", "meadow"], "tool": ["workshop", "shed"]})
    edges = corel.relation_pairs_[:4]
    assert edges[0] == ("animal", "stable")
    before = RelationClassifier()(edges).softmax(1)[:, 0]
    assert (corel.relation_classifier_(edges).softmax(1)[:, 0] > before).all()


def test_a_description_places_a_term_whose_name_says_nothing(pretrained):
    terms = {
        "zorvik": "A zorvik is a small songbird with a red breast that nests in hedges.",
        "QX-7": "A hand tool for cutting timber, with a toothed steel blade.",
        "blenna": "The blenna is a fish that lives in cold northern seas.",
    }
    found = CoRel(**pretrained).rank_parents(terms, TREE)
    assert found["zorvik"][0][0] == "bird"
    assert found["QX-7"][0][0] in ("tool", "saw")
    assert found["blenna"][0][0] == "fish"


@pytest.fixture(scope="module")
def tickets():
    subjects = ["card is lost", "card has expired", "card was swallowed", "card delivery is late"]
    subjects += ["refund is missing", "refund is pending", "password is forgotten"]
    endings = [f" {a}{b}ork." for a in "bdfgklmnpt" for b in ("al", "em", "in", "oz", "ul", "an")]
    tickets = [f"My {subject}." for subject in subjects for _ in range(9)]
    return tickets + [f"The {subject}, at the{end}" for subject in subjects for end in endings]


def test_tickets_give_their_subjects_and_the_rest_of_the_first_layer(pretrained, tickets):
    corel = CoRel(**pretrained)
    taxonomy = corel.fit(tickets, {"card": ["lost card", "card delivery"]})
    added = " ".join(child.name for child in taxonomy["card"].children if not child.seed)
    assert "expired" in added
    assert "swallowed" in added
    assert "lost" not in added
    assert {"refund", "password"} <= {topic.name for topic in taxonomy.level(1)}
    assert corel.fit(tickets, taxonomy) == taxonomy


@pytest.mark.filterwarnings("error:Nothing to ban")
def test_a_banned_subject_is_neither_a_node_nor_in_a_cluster(pretrained, tickets):
    seeds = {"card": ["lost card", "card delivery"]}
    corel = CoRel(**pretrained)
    children = corel.fit(tickets, seeds)["card"].children
    banned = next(child.name for child in children if "swallowed" in child.name)
    taxonomy = corel.fit(tickets, seeds, ban=[banned])
    assert taxonomy.rejected == [banned]
    assert not any(banned in (node.name, *node.terms) for node in taxonomy)


def test_a_seed_that_no_ticket_is_about_takes_no_subject(pretrained, tickets):
    seeds = {"card": ["lost card", "card delivery"], "volcano": ["lava"]}
    with pytest.warns(UserWarning, match="No documents are about .*'volcano'.*'lava'"):
        taxonomy = CoRel(**pretrained).fit(tickets, seeds)
    assert not taxonomy["lava"].evidence
    added = " ".join(child.name for child in taxonomy["card"].children)
    assert "expired" in added
    assert "swallowed" in added


def test_min_score_also_holds_for_the_first_layer(pretrained):
    (topic,) = (n for n in CoRel(**pretrained, depth=1).fit(TEXTS, toy.SEEDS) if not n.seed)
    stricter = CoRel(**pretrained, depth=1, min_score=min(topic.score + 0.11, 1))
    assert (topic.name in stricter.fit(TEXTS, toy.SEEDS)) == (topic.score >= 0.9)


def test_a_parent_with_a_repeated_name_is_given_by_its_path(pretrained):
    tree = {"animal": {"small": ["mouse", "vole"]}, "tool": {"small": ["awl", "file"]}}
    parents = dict(CoRel(**pretrained).rank_parents(["shrew"], tree, count=99)["shrew"])
    assert parents["animal > small"] > parents["tool > small"]


def test_the_shipped_weights_stay_under_5_mb():
    assert 10**6 < sum(file.stat().st_size for file in hypernymy.SHIPPED.parent.iterdir()) < 5e6
