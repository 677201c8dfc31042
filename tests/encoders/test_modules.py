"""Combined poolings, and the modules after them, as sentence-transformers defines them."""

import json
import shutil

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from transformers import AutoConfig, AutoModel, AutoTokenizer

from tg_textgraph import InputError, TextGraphClassifier
from tg_textgraph.encoders import documents, load_encoder
from tg_textgraph.encoders.recipe import Recipe

TEXTS = ["a horse in the barn", "the apple"]
LABELS = ["animal", "fruit"]
UNCACHED = {"encoder_options": {"cache": False}}


@pytest.fixture
def folder(tiny_bert, tmp_path):
    return shutil.copytree(tiny_bert, tmp_path / "encoder")


def write_modules(folder, *modules):
    """Each module is its class's name, its config, and perhaps a file's name and its weights."""
    listed = [{"path": "", "type": "sentence_transformers.models.Transformer"}]
    for number, (kind, config, *stored) in enumerate(modules, 1):
        path = folder / f"{number}_{kind}"
        path.mkdir(exist_ok=True)
        (path / "config.json").write_text(json.dumps(config))
        if stored:
            (torch.save if stored[0].endswith(".bin") else save_file)(stored[1], path / stored[0])
        listed.append({"path": path.name, "type": f"sentence_transformers.models.{kind}"})
    (folder / "modules.json").write_text(json.dumps(listed))


def dense(inputs, outputs, file="model.safetensors", **config):
    weights = {
        "linear.weight": torch.randn(outputs, inputs) / 5,
        "linear.bias": torch.randn(outputs),
    }
    return "Dense", {"in_features": inputs, "out_features": outputs, **config}, file, weights


def pooled(folder, modes):
    model = AutoModel.from_pretrained(folder, dtype=torch.float32)
    rows = []
    for text in TEXTS:
        tokens = AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt")
        states = model(**tokens).last_hidden_state[0].detach()
        places = torch.arange(1.0, len(states) + 1)
        ways = {
            "cls": states[0],
            "max": states.amax(0),
            "mean": states.mean(0),
            "sqrt": states.sum(0) / len(states) ** 0.5,
            "weighted": places @ states / places.sum(),
            "last": states[-1],
        }
        rows.append(torch.cat([ways[mode] for mode in modes]))
    return torch.stack(rows)


def flags(*names):
    return {f"pooling_mode_{name}": True for name in names}


@pytest.mark.parametrize(
    ("config", "modes"),
    [
        (flags("mean_tokens", "max_tokens", "cls_token"), ["cls", "max", "mean"]),
        (flags("lasttoken", "mean_sqrt_len_tokens"), ["sqrt", "last"]),
        ({"pooling_mode": ["weightedmean", "cls"]}, ["weighted", "cls"]),
    ],
)
def test_combined_poolings_are_concatenated(folder, config, modes):
    write_modules(folder, ("Pooling", config))
    found = load_encoder(folder, cache=False)(TEXTS)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, F.normalize(pooled(folder, modes)), atol=1e-3)


def test_dense_modules_follow_the_pooling_and_are_not_taken_from_the_cache(folder, tmp_path):
    x = pooled(folder, ["cls", "mean"])
    for _ in range(2):
        first = dense(x.size(1), 6)
        identity = "torch.nn.modules.linear.Identity"
        second = dense(6, 6, "pytorch_model.bin", activation_function=identity, use_residual=True)
        scales = {"norm.weight": torch.rand(6), "norm.bias": torch.rand(6)}
        norm = "LayerNorm", {"dimension": 6}, "model.safetensors", scales
        pooling = "Pooling", flags("cls_token", "mean_tokens")
        write_modules(folder, pooling, first, ("Normalize", {}), second, norm)
        hidden = F.normalize(F.linear(x, *first[3].values()).tanh())
        out = F.layer_norm(F.linear(hidden, *second[3].values()) + hidden, [6], *scales.values())
        found = load_encoder(folder, cache=tmp_path / "cache")(TEXTS)
        np.testing.assert_allclose(found, F.normalize(out), atol=2e-3)
    with pytest.raises(InputError, match="Leave pooling to the model"):
        load_encoder(folder, cache=False, pooling="cls")


@pytest.mark.parametrize("fine_tune", [False, True])
def test_a_saved_model_keeps_its_dense_module_and_notices_another(folder, tmp_path, fine_tune):
    width = AutoConfig.from_pretrained(folder).hidden_size
    write_modules(folder, ("Pooling", {}), dense(width, 5))
    classifier = TextGraphClassifier(encoder=folder, fine_tune=fine_tune, **UNCACHED)
    classifier.fit(TEXTS, LABELS).save(tmp_path / "model")
    assert classifier.model_.features.mean.shape == (5,)
    loaded = TextGraphClassifier.load(tmp_path / "model")
    np.testing.assert_allclose(loaded.predict_proba(TEXTS), classifier.predict_proba(TEXTS))
    write_modules(folder, ("Pooling", {}), dense(width, 5))
    with pytest.raises(InputError, match="not the one"):
        TextGraphClassifier.load(tmp_path / "model")


def test_a_model_saved_without_the_dense_module_answers_as_it_did(folder):
    bare = load_encoder(folder, cache=False)
    saved = bare.state_dict() | {"recipe": {"pooling": "mean", "prefix": "", "pools_prefix": True}}
    write_modules(folder, ("Pooling", flags("mean_tokens", "max_tokens")), dense(4, 5))
    loaded = load_encoder(folder, cache=False, saved=saved)
    assert loaded.fingerprint == bare.fingerprint
    np.testing.assert_array_equal(loaded(TEXTS), bare(TEXTS))


@pytest.mark.parametrize(
    ("module", "message"),
    [
        (("LSTM", {}), "LSTM module"),
        (dense(4, 4, activation_function="os.abort"), "os.abort is not supported"),
        (dense(4, 4)[:2], "lacks its file"),
    ],
)
def test_a_module_that_cannot_be_applied_is_refused(folder, module, message):
    write_modules(folder, ("Pooling", {}), module)
    with pytest.raises(InputError, match=message):
        load_encoder(folder, cache=False)


def test_an_unknown_pooling_is_fetched_or_asked_for(folder, monkeypatch):
    def refuse(name):
        raise InputError(name)

    own = Recipe(pooling="cls")
    monkeypatch.setattr(
        documents, "read_recipe", lambda *_, download=False: own if download else None
    )
    monkeypatch.setattr(documents.hub, "check_reachable", lambda _: None)
    assert load_encoder(folder, cache=False).model.recipe == own
    monkeypatch.setattr(documents.hub, "check_reachable", refuse)
    with pytest.raises(InputError, match="--pooling mean"):
        load_encoder(folder, cache=False)
    assert load_encoder(folder, cache=False, pooling="max").model.recipe.pooling == "max"
