import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModelForCausalLM, AutoTokenizer, GPT2Config, LlamaConfig

from tg_textgraph import InputError
from tg_textgraph.encoders.cache import VectorCache
from tg_textgraph.encoders.language_model import LanguageModel, Trie

SIZES = {
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "hidden_size": 16,
    "initializer_range": 0.5,
}
NAMES = st.lists(st.sampled_from(["horse", "goat", "xyz", "claw hammer"]), min_size=1, max_size=3)


@pytest.fixture(scope="module", params=[LlamaConfig, GPT2Config])
def model(request, tiny_bert, tmp_path_factory):
    folder = tmp_path_factory.mktemp("causal")
    tokenizer = AutoTokenizer.from_pretrained(tiny_bert)
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    config = request.param(vocab_size=len(tokenizer), bos_token_id=0, eos_token_id=0, **SIZES)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    return LanguageModel(str(folder))


@torch.no_grad()
def one_at_a_time(model, text):
    ids = torch.tensor(text.ids)
    chances = model.model(ids[None]).logits[0, :-1].log_softmax(1).gather(1, ids[1:, None])
    return [chances[start - 1 : stop - 1].sum() for start, stop in text.spans]


@given(st.lists(st.tuples(NAMES, NAMES), min_size=1, max_size=8))
def test_the_trie_scores_as_each_text_would_alone(model, lists):
    texts = model.tokenize([(f"animal: {', '.join(a)},", " ".join(b)) for a, b in lists])
    expected = torch.tensor([one_at_a_time(model, text) for text in texts])
    torch.testing.assert_close(model(texts), expected, atol=1e-3, rtol=1e-4)


def test_the_spans_are_the_name_and_its_comma(model):
    (text,) = model.tokenize([("tool: rake,", "claw hammer")])
    spans = [model.tokenizer.decode(text.ids[start:stop]) for start, stop in text.spans]
    assert spans == ["claw hammer", ","]


def test_many_texts_are_split_into_tries_and_keep_their_order(model, device):
    names = [f"{a}{b}{c}" for a in "zyxwvuts" for b in "abcdefgh" for c in "abcdefgh"]
    texts = model.tokenize([("fruit:", name) for name in names])
    expected = torch.tensor([one_at_a_time(model, text) for text in texts[::37]])
    assert len(list(model.batches(texts))) > 1
    found = VectorCache(model.to(device), None)(texts, "")
    model.cpu()
    torch.testing.assert_close(torch.from_numpy(found[::37]), expected, atol=0.01, rtol=2e-3)


def test_a_shared_beginning_is_stored_once():
    trie = Trie()
    assert [trie.add(ids) for ids in ([5, 6, 7], [5, 6, 8], [6])] == [[0, 1, 2], [0, 1, 3], [4]]


def test_a_model_that_is_not_causal_is_refused(tiny_bert, tmp_path):
    AutoTokenizer.from_pretrained(tiny_bert).save_pretrained(tmp_path)
    AutoModelForCausalLM.from_pretrained(tiny_bert, dtype="float32").save_pretrained(tmp_path)
    with pytest.raises(InputError, match="takes a causal language model"):
        LanguageModel(str(tmp_path))
