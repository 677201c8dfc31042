import copy
import json
import shutil

import pytest
import torch

from tests import toy
from tg_textgraph import InputError
from tg_textgraph.cli import main
from tg_textgraph.encoders.spans import SpanEncoder
from tg_textgraph.nn import RelationClassifier
from tg_textgraph.taxonomy import CoRel, Taxonomy
from tg_textgraph.taxonomy.statistics import TermStatistics
from tg_textgraph.text import TermIndex

pytest.importorskip("nltk")

TEXTS = toy.documents()


@pytest.fixture(scope="module")
def options(tiny_bert, tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    return {
        "relation_encoder": None,
        "language_model": None,
        "term_encoder": tiny_bert,
        "cache": cache,
    }


@pytest.fixture(scope="module")
def paper(options, tiny_bert):
    return {"preset": "paper", "relation_encoder": tiny_bert, "cache": options["cache"]}


@pytest.fixture(scope="module")
def grown(options):
    return CoRel(**options).fit(TEXTS, toy.SEEDS)


def children(taxonomy, name, seed=False):
    return [child.name for child in taxonomy[name].children if child.seed is seed]


@pytest.mark.parametrize("settings", ["options", "paper"])
def test_it_finds_children_of_the_right_kind(request, settings, device):
    taxonomy = CoRel(**request.getfixturevalue(settings), device=device).fit(TEXTS, toy.SEEDS)
    added = [(kind, name) for kind in toy.SEEDS for name in children(taxonomy, kind)]
    right = [name for kind, name in added if name.split()[-1] in toy.KINDS[kind]]
    assert len(right) >= max(3, 0.8 * len(added))
    assert {kind: children(taxonomy, kind, seed=True) for kind in toy.SEEDS} == toy.SEEDS
    assert len({node.name for node in taxonomy}) == len(taxonomy)


def test_it_finds_the_root_and_a_third_level(grown):
    assert grown.root_terms == ["goods"]
    assert {"shire horse", "arabian horse"} <= set(children(grown, "horse"))


def test_added_nodes_carry_a_score_a_cluster_and_real_sentences(grown):
    for node in (node for node in grown if not node.seed):
        assert CoRel.min_score <= node.score <= 1
        assert node.terms[0] == node.name
        assert node.evidence
        for entry in node.evidence:
            assert entry.text in TEXTS[int(entry.document)]
            assert node.name in [entry.text[start:stop] for start, stop in entry.spans]


def test_a_rerun_gives_the_same_taxonomy_and_neither_mines_nor_encodes(options, grown, monkeypatch):
    monkeypatch.delattr(SpanEncoder, "forward")
    monkeypatch.delattr(TermIndex, "spellings")
    monkeypatch.delattr(TermStatistics, "of")
    assert CoRel(**options).fit(TEXTS, toy.SEEDS) == grown


def test_depth_and_width(options):
    taxonomy = CoRel(**options, depth=2, width=(0, 2)).fit(TEXTS, toy.SEEDS)
    assert [len(taxonomy.level(depth)) for depth in (1, 2, 3)] == [3, 12, 0]


def test_a_node_that_cannot_be_expanded_is_told_why(options):
    with pytest.warns(UserWarning, match="Nothing was added to 'horse'. Raise width"):
        CoRel(**options, width=0).fit(TEXTS, toy.SEEDS, expand="horse", terms=None)


def test_one_node_of_an_earlier_result_can_be_expanded(options):
    earlier = CoRel(**options, depth=2, width=(0, 1)).fit(TEXTS, toy.SEEDS)
    later = CoRel(**options).fit(TEXTS, earlier, expand="Horses")
    assert children(later, "horse")
    later["horse"].children = []
    describe = [[(p.name, c.name, c.seed, c.score) for p, c in t.edges()] for t in (earlier, later)]
    assert describe[0] == describe[1]


@pytest.mark.parametrize("from_earlier", [False, True])
def test_bans_and_corrected_edges(options, grown, from_earlier):
    banned = "buffalo"
    assert banned in grown
    taxonomy = CoRel(**options).fit(
        TEXTS,
        grown if from_earlier else toy.SEEDS,
        ban=[banned.upper()],
        edges=[("tool", "plum"), ("vehicle", "camel"), ("fruit", "sheep")],
    )
    assert not any(banned in (node.name, *node.terms) for node in taxonomy)
    assert children(taxonomy, "tool", seed=True) == ["hammer", "chisel", "plum"]
    assert children(taxonomy, "vehicle", seed=True) == ["camel"]
    assert children(taxonomy, "fruit", seed=True) == ["apple", "pear", "sheep"]
    assert len({node.name for node in taxonomy}) == len(taxonomy)


def test_a_corrected_edge_is_kept_even_if_its_parent_never_grows(options):
    with pytest.warns(UserWarning, match="'barn' was not found"):
        taxonomy = CoRel(**options, depth=1).fit(TEXTS, toy.SEEDS, edges=[("barn", "camel")])
    assert children(taxonomy, "barn", seed=True) == ["camel"]


def test_seeds_match_in_any_spelling_and_keep_their_own(options):
    taxonomy = CoRel(**options, depth=1).fit(TEXTS, {"Animals": ["Shire_Horses", "goat"]})
    assert children(taxonomy, "Animals", seed=True) == ["Shire_Horses", "goat"]
    assert taxonomy["Shire_Horses"].terms[0] == "shire horse"


def test_all_seed_problems_are_listed_at_once_before_a_model_loads(tmp_path):
    seeds = (
        "ROOT\tanimal fruit\nanimal\thorze plum\nfruit\tqqq pear pears\nshed\tforge\nforge\tshed"
    )
    corel = CoRel(relation_encoder=str(tmp_path), cache=False)
    with pytest.raises(InputError) as caught:
        corel.fit(TEXTS, seeds, ban=["plum", "pear"], edges=[("pear", "fruit")], expand="tool")
    for expected in [
        "cycle: forge > shed > forge",
        "'horze' is not in the corpus. Near matches: 'horse'",
        "'qqq' is not in the corpus",
        "'pear' and 'pears' are one term",
        "'plum' is banned, but it is a seed",
        "'pear' is banned, but also part of a corrected edge",
        "'fruit' cannot go under 'pear'",
        "'tool' cannot be expanded",
        "both ends of these seed edges: 'animal > plum'",
    ]:
        assert expected in str(caught.value)


def test_a_seed_without_a_statement_stops_only_the_paper_preset(options, paper):
    seeds = {"animal": ["plum"]}
    assert "plum" in CoRel(**options, depth=1).fit(TEXTS, seeds)
    with pytest.raises(InputError, match="animal > plum"):
        CoRel(**paper).fit(TEXTS, seeds)


@pytest.mark.parametrize(
    ("texts", "seeds", "settings", "message"),
    [
        (TEXTS[:3], toy.SEEDS, {}, "too small.*Add documents"),
        (["", "!"], toy.SEEDS, {}, "too small"),
        (TEXTS, toy.SEEDS, {"preset": "paper", "relation_encoder": "auto"}, "no effect with the"),
        (["Le chat dort sur le canapé, et le chien aboie."] * 9, toy.SEEDS, {}, "English.*'fr'"),
        (["猫在沙发上睡觉，狗在院子里叫。"] * 9, toy.SEEDS, {}, "English.*'zh'"),
        (TEXTS, toy.SEEDS, {"min_score": 1.5}, r"min_score \(--min-score\)"),
        (TEXTS, toy.SEEDS, {"judge": "a model"}, "judge must be a function"),
        (TEXTS, toy.SEEDS, {"judge": lambda pairs: [2] * len(pairs)}, "probability from 0 to 1"),
        (TEXTS, toy.SEEDS, {"judge": lambda pairs: "yes"}, "probability from 0 to 1"),
        (TEXTS, toy.SEEDS, {"width": []}, "width"),
        (TEXTS, toy.SEEDS, {"term_encoder": "/no/such/model"}, "give its folder"),
    ],
)
def test_what_cannot_work_gets_the_remedy(options, texts, seeds, settings, message):
    with pytest.raises(InputError, match=message):
        CoRel(**options | settings).fit(texts, seeds)


def test_the_command_writes_every_output_and_reads_its_own(tiny_bert, grown, tmp_path, capsys):
    corpus, seeds, out = tmp_path / "texts.txt", tmp_path / "seeds.json", tmp_path / "out"
    corpus.write_text("\n".join(TEXTS))
    seeds.write_text(json.dumps(toy.SEEDS))
    command = ["taxonomy", str(corpus), "--out", str(out), "--no-cache"]
    command += [
        "--relation-encoder",
        "none",
        "--language-model",
        "none",
        "--term-encoder",
        tiny_bert,
    ]
    assert main([*command, "--seeds", str(seeds)]) == 0
    assert capsys.readouterr().out == f"{grown}\n"
    assert Taxonomy.load(out / "taxonomy.json") == grown
    assert sorted(path.suffix for path in out.glob("taxonomy*")) == [
        ".csv",
        ".html",
        ".json",
        ".ttl",
    ]

    edits = ["--ban", "camel", "--edge", "tool", "plum", "--width", "0"]
    assert main([*command, "--seeds", str(out / "taxonomy.json"), *edits]) == 0
    edited = Taxonomy.load(out / "taxonomy.json")
    assert "camel" not in edited
    assert "plum" in children(edited, "tool", seed=True)


def test_edits_alone_leave_the_rest_of_an_earlier_result_as_it_was(options, grown):
    earlier = copy.deepcopy(grown)
    earlier["goat"].terms = ["goat", "bamork", "balork"]
    later = CoRel(**options, width=0).fit(TEXTS, earlier, ban="balork")
    assert later["goat"].terms[:2] == ["goat", "bamork"]
    assert not any({"balork", "goods"} & set(node.terms) for node in later)
    assert [node.name for node in later] == [node.name for node in earlier]
    assert later.root_terms == earlier.root_terms


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ([("truck", "van"), ("vans", "truck")], "edges form a cycle"),
        ([("barn", "barn")], "edges form a cycle"),
        (zip(["animal", "tool"], ["van", "van"], strict=True), "'van' several parents"),
    ],
)
def test_contradictory_edges_are_refused_before_a_model_loads(edges, message):
    with pytest.raises(InputError, match=message):
        CoRel(relation_encoder="/no/such/model", cache=False).fit(TEXTS, toy.SEEDS, edges=edges)


@pytest.mark.filterwarnings("ignore:'vehicle' was not found")
def test_a_topic_given_through_edges_is_filled_and_terms_are_mined_once(options):
    corel = CoRel(**options, width=(0, 30))
    earlier, terms = corel.fit(TEXTS, toy.SEEDS), corel.terms_
    later = corel.fit(TEXTS, earlier, edges=[("vehicle", "van"), ("vehicle", "truck")])
    assert "tractor" in children(later, "vehicle")
    assert corel.terms_ is terms


def test_a_damaged_term_cache_is_rebuilt(options, grown, tmp_path):
    cache = shutil.copytree(options["cache"], tmp_path / "cache")
    files = list(cache.glob("*-v2-*/weights-*"))
    assert len(files) >= 2
    for file in files:
        file.write_bytes(file.read_bytes()[:-9])
    assert CoRel(**options | {"cache": cache}).fit(TEXTS, toy.SEEDS) == grown


def test_a_higher_min_score_keeps_fewer_edges(options, grown):
    least = sorted(node.score for node in grown if not node.seed)[-5]
    strict = CoRel(**options, min_score=least).fit(TEXTS, toy.SEEDS)
    scores = [node.score for node in strict if not node.seed]
    assert 0 < len(scores) < sum(not node.seed for node in grown)
    assert min(scores) >= least


KNOWN = {("animal", name) for name in ("goat", "donkey", "camel", "llama")}
KNOWN |= {("camel", "llama"), ("fruit", "plum")}


class Oracle(torch.nn.Module):
    def forward(self, pairs):
        return torch.tensor([[3.0, 0, 0] if pair in KNOWN else [0, 0, 3.0] for pair in pairs])


@pytest.mark.parametrize("judge", [lambda pairs: [0.909 * (p in KNOWN) for p in pairs], Oracle()])
def test_a_judge_decides_and_a_term_goes_under_its_most_specific_parent(options, judge):
    taxonomy = CoRel(**options, judge=judge, width=(0, 9)).fit(TEXTS, toy.SEEDS)
    added = {(p.name, c.name): c.score for p, c in taxonomy.edges() if not c.seed}
    assert added == dict.fromkeys(KNOWN - {("animal", "llama")}, 0.909)
    flat = CoRel(**options, judge=judge, width=(0, 9), depth=2).fit(TEXTS, toy.SEEDS)
    assert "llama" in children(flat, "animal")


def test_parents_compete_for_a_term(options):
    scores = {("animal", "goat"): 0.8, ("fruit", "goat"): 0.95}
    corel = CoRel(**options, judge=lambda pairs: [scores.get(p, 0) for p in pairs], width=(0, 9))
    taxonomy = corel.fit(TEXTS, {"animal": ["horse"], "fruit": ["sheep", "camel"]})
    assert (children(taxonomy, "animal"), children(taxonomy, "fruit")) == ([], ["goat"])


def test_the_paper_preset_needs_a_seed_child(paper):
    with pytest.raises(InputError, match="No topic has a seed child"):
        CoRel(**paper).fit(TEXTS, ["animal", "fruit"])


def test_a_relation_encoder_that_would_take_no_part_is_refused(options, tiny_bert):
    with pytest.raises(InputError, match="pretrained head reads no other"):
        CoRel(**options | {"relation_encoder": tiny_bert}).fit(TEXTS, toy.SEEDS)


@pytest.mark.parametrize(
    "setting",
    [
        {"min_score": 0.1},
        {"relation_encoder": None},
        {"language_model": None},
        {"min_count": 2},
        {"judge": len},
    ],
)
def test_an_option_that_needs_seeds_is_refused_without_them(setting):
    with pytest.raises(InputError, match=f"{next(iter(setting))}.*no effect without seeds"):
        CoRel(**setting).fit(TEXTS)


def test_a_judge_is_offered_terms_of_any_relation(options):
    true = {(kind, place) for kind in toy.SEEDS for place in toy.PLACES[kind][1:]}
    seeds = {kind: toy.PLACES[kind][:1] for kind in toy.SEEDS}
    corel = CoRel(**options, judge=lambda pairs: [p in true for p in pairs], width=(0, 9), depth=2)
    taxonomy = corel.fit(TEXTS, seeds)
    assert {(p.name, c.name) for p, c in taxonomy.edges() if not c.seed} == true


def test_a_masked_classifier_judges_by_sentences_and_is_the_one_that_is_kept(options, tiny_bert):
    class SuchAs(RelationClassifier):
        def forward(self, statements):
            assert not self.training
            between = [s.text[s.first[1] : s.second[0]] for s in statements]
            return torch.tensor([[9.0 if "such as" in text else -9.0, 0, 0] for text in between])

    judge = SuchAs(tiny_bert).train()
    corel = CoRel(**options, judge=judge, width=(0, 9), depth=2, min_score=0.3)
    taxonomy = corel.fit(TEXTS, toy.SEEDS)
    found = children(taxonomy, "tool")
    assert len(found) >= 3
    assert {name.split()[-1] for name in found} <= set(toy.KINDS["tool"])
    assert corel.relation_classifier_ is judge
    assert judge.training


def test_a_rerun_changes_no_node_or_cluster_that_was_kept(options, grown):
    earlier = copy.deepcopy(grown)
    earlier.reject("llama")
    earlier.accept("goat")
    earlier["tool"].terms = ["tool", "workshop", "my own word"]
    later = CoRel(**options).fit(TEXTS, earlier)
    for path, node in earlier.paths():
        assert (later[path].terms, later[path].score) == (node.terms, node.score)
    assert "workshop" not in later


def test_a_rejected_node_never_returns_and_an_accepted_one_stays_a_seed(options, grown, tmp_path):
    edited, (bad, good, *_) = copy.deepcopy(grown), children(grown, "animal")
    edited.reject(bad)
    edited.accept(good)
    edited.save(tmp_path / "taxonomy.json")
    again = CoRel(**options).fit(TEXTS, tmp_path / "taxonomy.json")
    assert bad not in [term for node in again for term in [node.name, *node.terms]]
    assert again.rejected == [bad, *(node.name for node in grown[bad].descendants())]
    assert good in children(again, "animal", seed=True)


def test_a_seed_grows_by_its_alias_and_keeps_its_name(options):
    coded = Taxonomy.from_dict(CoRel(**options, width=0).fit(TEXTS, toy.SEEDS).to_dict())
    coded.rename("animal", "A-100")
    found = children(CoRel(**options).fit(TEXTS, coded), "A-100")
    assert len(set(found) & set(toy.KINDS["animal"])) >= 2
