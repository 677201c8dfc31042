import copy
import shutil

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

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
