import copy
import shutil

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch.utils.data import DataLoader

from tests import toy
from tg_textgraph import InputError
from tg_textgraph.nn import RelationClassifier, Statement


@pytest.fixture(scope="module")
def classifier(tiny_bert):
    return RelationClassifier(tiny_bert, max_length=16)


def statements_of(pairs):
    """Parent first, parent second, and siblings: three statements a pair, in class order."""
    return [
        statement
        for parent, child, sibling in pairs
        for statement in (
            Statement.of(f"They traded in {parent} such as {child}.", parent, child),
            Statement.of(f"They traded in {parent} such as {child}.", child, parent),
            Statement.of(f"The {child} was seen near the {sibling}.", child, sibling),
        )
    ]


def fit_and_score(model, training, unseen, rate, steps):
    optimizer = torch.optim.Adam([p for p in model.parameters() if p.requires_grad], rate)
    vectors = model.embed(statements_of(training)) if model.freeze else None
    for _ in range(steps):
        optimizer.zero_grad()
        logits = model(statements_of(training)) if vectors is None else model.head(vectors)
        F.cross_entropy(logits, torch.arange(len(logits), device=logits.device) % 3).backward()
        optimizer.step()
    said = model.eval()(statements_of(unseen)).argmax(1).cpu()
    return (said == torch.arange(len(said)) % 3).float().mean().item()


def test_it_equals_a_linear_head_on_berts_two_mask_vectors(classifier):
    short = Statement.of("The Horse is an animal.", "animal", "horse")
    longer = Statement.of("We saw the pear in the orchard with a plum.", "pear", "plum")
    encoder = classifier.encoder
    tokens = encoder.tokenizer("The [MASK] is an [MASK].", return_tensors="pt")
    states = encoder.model(**tokens).last_hidden_state
    horse, animal = states[tokens.input_ids == encoder.tokenizer.mask_token_id]
    expected = classifier.head(torch.cat([animal, horse]))
    torch.testing.assert_close(classifier([short, longer])[0], expected)
    assert expected.dtype == torch.float32


@given(st.tuples(*[st.integers(0, 80)] * 3), st.sampled_from(["barn", "[MASK]", "[SEP]"]))
def test_cropping_keeps_both_masks_and_a_users_mask_token_is_text(classifier, lengths, filler):
    before, between, after = (f" {filler} " * length + " " for length in lengths)
    ids, spans = classifier.tokenize(
        Statement.of(f"{before}goat{between}pear{after}", "pear", "goat")
    )
    tokenizer = classifier.encoder.tokenizer
    masks = [(i, i + 1) for i, token in enumerate(ids) if token == tokenizer.mask_token_id]
    assert list(spans) == masks[::-1]
    assert len(ids) <= 16
    assert ids.count(tokenizer.sep_token_id) == 1


@pytest.mark.parametrize("freeze", [True, False])
def test_it_learns_in_a_users_loop_frozen_or_fine_tuned(tiny_bert, freeze, device):
    model = RelationClassifier(tiny_bert, freeze=freeze).to(device)
    before = copy.deepcopy(model.encoder.state_dict())
    pairs = [(kind, *names[i : i + 2]) for kind, names in toy.KINDS.items() for i in (0, 2)]
    assert model.encoder.training is not freeze
    assert fit_and_score(model, pairs[:6], pairs[6:], 0.01, 40) == 1
    after = model.encoder.state_dict()
    assert all(torch.equal(before[name], after[name]) for name in before) is freeze


def test_the_symmetric_head_swaps_its_answer_with_the_terms(tiny_bert):
    model = RelationClassifier(tiny_bert, mask_terms=False, head="symmetric")
    torch.nn.init.normal_(model.head.generality)
    text, first, second = Statement.bare("shire horse", "animal")
    forward, backward = model([Statement(text, first, second), Statement(text, second, first)])
    assert forward[0] != forward[1]
    torch.testing.assert_close(forward, backward[[1, 0, 2]])


def test_a_term_inside_the_other_is_found_elsewhere_or_refused(classifier):
    assert Statement.of("Lung cancer is a cancer.", "cancer", "lung cancer")[1:] == (
        (17, 23),
        (0, 11),
    )
    with pytest.raises(InputError, match="does not hold both"):
        Statement.of("Lung cancer.", "cancer", "lung cancer")
    with pytest.raises(InputError, match="overlap"):
        classifier([Statement("Lung cancer.", (5, 11), (0, 11))])


def test_weights_that_were_copied_half_way_get_the_remedy(tiny_bert, tmp_path):
    weights = shutil.copytree(tiny_bert, tmp_path / "bert") / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-1000])
    with pytest.raises(InputError, match="download the model"):
        RelationClassifier(str(weights.parent))


def test_a_model_that_cannot_be_loaded_gets_the_remedy(tmp_path):
    with pytest.raises(InputError, match="give its folder"):
        RelationClassifier(str(tmp_path))


def test_pretrained_bert_carries_the_relation_to_new_terms_and_wording(require):
    try:
        model = RelationClassifier(mask_terms=False, head="symmetric")
    except InputError:
        model = None
    require(model, "bert-base-uncased")
    pairs = [(kind, *names[i : i + 2]) for kind, names in toy.KINDS.items() for i in (0, 2, 4)]
    unseen = [("metal", "copper", "zinc"), ("sport", "tennis", "golf"), ("bird", "robin", "crow")]
    assert fit_and_score(model, pairs, unseen, 0.05, 100) > 0.85
    bare = model([Statement.bare(child, parent) for parent, child, _ in unseen])
    assert (bare[:, 1] > bare[:, 0]).all()


PAIRS = [("fish", "tuna"), ("oak", "tree"), ("bird", "hammer"), ("metal", "zinc"), ("cat", "dog")]


@pytest.fixture(scope="module")
def default(pretrained):
    return RelationClassifier()


def test_the_default_judges_bare_pairs_untrained_and_swaps_its_answer_with_them(default):
    logits = default(PAIRS)
    assert logits.argmax(1).tolist() == [0, 1, 2, 0, 2]
    torch.testing.assert_close(default([pair[::-1] for pair in PAIRS]), logits[:, [1, 0, 2]])


@pytest.mark.parametrize("size", [1, 2, 3, 5])
@pytest.mark.parametrize("form", ["pairs", "sentences", "statements", "dicts"])
def test_a_stock_data_loaders_batches_give_the_same_logits(tiny_bert, size, form):
    model = RelationClassifier(tiny_bert, mask_terms=False)
    rows = [(a, b, f"We saw the {b} and the {a}.") for a, b in PAIRS]
    rows = PAIRS if form == "pairs" else rows
    items = {
        "statements": [Statement.of(row[-1], *row[:2]) for row in rows if len(row) == 3],
        "dicts": [dict(zip(("first", "second", "sentence"), row, strict=False)) for row in rows],
    }.get(form, rows)
    batches = DataLoader(items, batch_size=size)
    found = [model(batch) if form == "dicts" else model(*batch) for batch in batches]
    torch.testing.assert_close(torch.cat(found), model(rows))


def test_a_batch_that_is_not_unpacked_is_refused(default):
    with pytest.raises(InputError, match=r"model\(\*batch\)"):
        default(next(iter(DataLoader(PAIRS, 5))))


def test_masked_pairs_without_a_sentence_are_refused(classifier):
    for pairs in (PAIRS, [Statement.bare("fish", "tuna")]):
        with pytest.raises(InputError, match="all look alike"):
            classifier(pairs)


@pytest.mark.parametrize("pairs", [[], ["fish", "tuna"], [("fish",)], [("fish", " ")], [(1, 2)]])
def test_what_is_no_list_of_pairs_is_refused(classifier, pairs):
    with pytest.raises(InputError, match=r"pairs of terms|is not \(first"):
        classifier(pairs)


def test_the_pretrained_head_needs_its_own_encoder(tiny_bert):
    with pytest.raises(InputError, match="MiniLM"):
        RelationClassifier(tiny_bert, head="pretrained")


def test_adapting_learns_the_seeds_and_keeps_what_was_known(default, device):
    model = copy.deepcopy(default).to(device)
    edges = [("breakfast", "toast"), ("breakfast", "coffee"), ("picnic", "sandwich")]
    before = model(edges).softmax(1)[:, 0]
    assert (model.adapt(edges, [("toast", "coffee")])(edges).softmax(1)[:, 0] > before).all()
    assert model(PAIRS[:4]).argmax(1).tolist() == [0, 1, 2, 0]


def test_training_lets_the_pretrained_head_read_sentences(default):
    model = copy.deepcopy(default)
    pairs = [("fish", "tuna", "Tuna is a fish."), ("fish", "tuna", "No fish eats tuna.")]
    torch.testing.assert_close(*model(pairs))
    optimizer = torch.optim.Adam([model.context], 0.05)
    for _ in range(30):
        optimizer.zero_grad()
        F.cross_entropy(model(pairs), torch.tensor([0, 2])).backward()
        optimizer.step()
    assert model(pairs).argmax(1).tolist() == [0, 2]


MIXED = [("fish", "tuna", "A tuna is a fish."), ("fish", "violin")]


@pytest.mark.parametrize("whole_model", [False, True])
def test_bfloat16_gives_nearly_the_same_answers_and_can_adapt(pretrained, whole_model):
    model = RelationClassifier()
    expected = model(MIXED).softmax(1)
    if whole_model:
        model.to(torch.bfloat16)
    with torch.autocast("cpu", torch.bfloat16, enabled=not whole_model):
        logits = model(MIXED)
        logits.sum().backward()
        adapted = model.adapt([("fish", "violin")] * 9)(MIXED)
    torch.testing.assert_close(logits.float().softmax(1), expected, atol=0.05, rtol=0)
    assert adapted.softmax(1)[1, 0] > logits.softmax(1)[1, 0]


@pytest.mark.parametrize("freeze", [True, False])
@pytest.mark.parametrize("pairs", [MIXED, MIXED[1:]])
def test_every_trainable_weight_gets_a_gradient_as_ddp_requires(pretrained, freeze, pairs):
    model = RelationClassifier(freeze=freeze).train()
    model(pairs).sum().backward()
    idle = [name for name, p in model.named_parameters() if p.requires_grad and p.grad is None]
    assert not idle


@pytest.mark.parametrize(
    ("term", "mention"),
    [
        ("carrot", "Carrots"),
        ("berries", "berry"),
        ("bay leaf", "bay leaves"),
        ("stir fry", "stir-fries"),
    ],
)
def test_a_term_is_found_in_another_number_or_hyphenation(term, mention):
    statement = Statement.of(f"This soup needs {mention} today.", "soups", term)
    assert statement.text[slice(*statement.first)] == "soup"
    assert statement.text[slice(*statement.second)] == mention
