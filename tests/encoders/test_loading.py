"""An encoder is used by its own recipe, and is the one that it claims to be."""

import json
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModel, AutoTokenizer

from tg_textgraph import InputError, TextGraphClassifier
from tg_textgraph.encoders import load_encoder

TEXTS = ["a horse in the barn", "the apple"]


@pytest.fixture
def folder(tiny_bert, tmp_path):
    return shutil.copytree(tiny_bert, tmp_path / "encoder")


def test_the_pooling_and_the_prefix_are_the_models_own(folder):
    modules = [{"path": "1_Pooling", "type": "sentence_transformers.models.Pooling"}]
    files = {
        "modules.json": modules,
        "1_Pooling/config.json": {
            "pooling_mode_cls_token": True,
            "pooling_mode_mean_tokens": False,
        },
        "config_sentence_transformers.json": {
            "prompts": {"query": "fruit "},
            "default_prompt_name": "query",
        },
    }
    (folder / "1_Pooling").mkdir()
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    model = AutoModel.from_pretrained(folder, dtype=torch.float32)
    tokens = AutoTokenizer.from_pretrained(folder)(
        [f"fruit {t}" for t in TEXTS], padding=True, return_tensors="pt"
    )
    expected = torch.nn.functional.normalize(model(**tokens).last_hidden_state[:, 0]).detach()
    np.testing.assert_allclose(load_encoder(folder, cache=False)(TEXTS), expected, atol=1e-3)


def test_weights_under_other_names_are_refused(folder):
    path = folder / "model.safetensors"
    save_file({f"wrapped.{key}": weight for key, weight in load_file(path).items()}, path)
    with pytest.raises(InputError, match="would be random"):
        load_encoder(folder, cache=False)


def test_a_changed_tokenizer_is_noticed(folder, tmp_path):
    classifier = TextGraphClassifier(encoder=folder, encoder_options={"cache": False})
    classifier.fit(TEXTS, ["animal", "fruit"]).save(tmp_path / "model")
    tokenizer = AutoTokenizer.from_pretrained(folder)
    tokenizer.add_tokens(["zzzz"])
    tokenizer.save_pretrained(folder)
    with pytest.raises(InputError, match="tokenizer is not the one"):
        TextGraphClassifier.load(tmp_path / "model")


def test_a_path_may_start_at_the_home_folder(folder, monkeypatch):
    monkeypatch.setenv("HOME", str(folder.parent))
    found, expected = (load_encoder(name, cache=False)(TEXTS) for name in ("~/encoder", folder))
    np.testing.assert_array_equal(found, expected)


def test_bfloat16_is_close_and_has_a_cache_of_its_own(folder, tmp_path, monkeypatch):
    monkeypatch.setattr("tg_textgraph.encoders.documents.has_bfloat16", lambda _: True)
    full, half = (load_encoder(folder, cache=tmp_path, bfloat16=on)(TEXTS) for on in (False, True))
    np.testing.assert_allclose(half, full, atol=0.02)
    assert len(list(tmp_path.glob("*.sqlite"))) == 2
