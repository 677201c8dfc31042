"""Tiny real models of the families that differ from a plain BERT."""

import numpy as np
import pytest
import transformers as hf

from tg_textgraph import InputError, TextGraphClassifier
from tg_textgraph.encoders.spans import SpanEncoder

TOY = ["red apple", "green apple", "fast car", "old car"], list("ffvv")
SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "vocab_size": 40}
PIECES = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *"▁<>/abcdefghijklmnopqrstuvwxyz"]
MODELS = {
    "no pooler": lambda: hf.XLMRobertaForMaskedLM(
        hf.XLMRobertaConfig(**SIZES, intermediate_size=16, max_position_embeddings=34)
    ),
    "no decoder": lambda: hf.T5EncoderModel(hf.T5Config(**SIZES, d_kv=8, d_ff=16)),
}


@pytest.fixture(params=MODELS)
def folder(request, tmp_path):
    MODELS[request.param]().save_pretrained(tmp_path / "encoder")
    tokenizer = hf.XLMRobertaTokenizer(vocab=[(piece, -1.0) for piece in PIECES])
    tokenizer.save_pretrained(tmp_path / "encoder")
    return tmp_path / "encoder"


def test_a_classifier_on_it_reads_long_texts_and_loads_again(folder, tmp_path):
    classifier = TextGraphClassifier(encoder=folder, encoder_options={"cache": False})
    classifier.fit(*TOY).save(tmp_path / "model")
    texts, loaded = ["apple " * 100, "car"], TextGraphClassifier.load(tmp_path / "model")
    np.testing.assert_allclose(loaded.predict_proba(texts), classifier.predict_proba(texts))


def test_a_users_text_gives_no_special_token(folder):
    encoder = SpanEncoder(str(folder))
    [text] = encoder.tokenize_whole(["a <mask> b </s> c <pad>"])
    special = [PIECES[token] for token in text.ids if token < 5]
    assert special == ["<s>", "</s>"]


def test_whole_texts_are_cut_as_the_tokenizer_cuts_them(tiny_bert):
    encoder, texts = SpanEncoder(tiny_bert, 12), ["the goat " * 20, "", "a pear"]
    expected = encoder.tokenizer(texts, truncation=True, max_length=12)["input_ids"]
    assert [list(text.ids) for text in encoder.tokenize_whole(texts)] == expected


def test_a_folder_without_a_tokenizer_is_refused(tmp_path):
    hf.BertModel(hf.BertConfig(**SIZES, intermediate_size=16)).save_pretrained(tmp_path)
    with pytest.raises(InputError, match="tokenizer"):
        SpanEncoder(str(tmp_path))
