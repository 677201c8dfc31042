import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.own_models import StockLayers
from tg_textgraph import InputError, TextGraphClassifier

FIXTURES = Path(__file__).parent / "bundles-v1"
TOY = ["red apple", "green apple", "fast car", "old car"], [1, 1, -1, -1]


def test_a_loaded_classifier_is_the_saved_one(fitted, test, tmp_path, device):
    fitted.save(tmp_path)
    code = {"model": fitted.model} if callable(fitted.model) else {}
    loaded = TextGraphClassifier.load(tmp_path, device=str(device), **code)
    assert sorted(file.suffix for file in tmp_path.iterdir()) == [".json", ".safetensors"]
    tolerance = 1e-12 if device.type == "cpu" else 1e-2
    np.testing.assert_allclose(
        loaded.predict_proba(test[0]), fitted.predict_proba(test[0]), atol=tolerance
    )
    found, expected = (dict(model.explain(test[0][0]).words) for model in (loaded, fitted))
    assert len(expected) > 2
    assert found == pytest.approx(expected, abs=tolerance)
    spelled = set(loaded.embeddings("word").names)
    assert loaded.top_words() == {
        label: [word for word in words if word in spelled][:10]
        for label, words in fitted.top_words(10_000).items()
    }
    topics = [[w for w in words if w in spelled] for words in fitted.summary_["topic_words"]]
    assert loaded.summary_ == fitted.summary_ | {"topic_words": topics}
    assert loaded.history_ == fitted.history_
    assert loaded.set_params(device="cpu").get_params() == fitted.get_params()


@pytest.mark.parametrize("name", ["skip-gcn", "gated-gcn"])
def test_version_1_bundles_still_open_and_predict_alike(name):
    expected = json.loads((FIXTURES / "expected.json").read_text())
    found = TextGraphClassifier.load(FIXTURES / name).predict_proba(expected["texts"])
    np.testing.assert_allclose(found, expected[name], atol=1e-4)


@pytest.mark.parametrize("name", ["skip-gcn", "sgc", "filed", "by-sentence"])
def test_version_2_bundles_still_open_and_predict_alike(name):
    folder = FIXTURES.with_name("bundles-v2")
    expected = json.loads((folder / "expected.json").read_text())
    found = TextGraphClassifier.load(folder / name).predict_proba(expected["texts"])
    np.testing.assert_allclose(found, expected[name], atol=1e-4)


@pytest.mark.parametrize("name", ["skip-gcn", "sgc", "texting"])
@pytest.mark.parametrize("version", [3, 4])
def test_later_bundles_still_open_and_predict_alike(version, name):
    folder = FIXTURES.with_name(f"bundles-v{version}")
    expected = json.loads((folder / "expected.json").read_text())
    found = TextGraphClassifier.load(folder / name).predict_proba(expected["texts"])
    np.testing.assert_allclose(found, expected[name], atol=1e-4)


@pytest.mark.parametrize("folder", sorted(FIXTURES.parent.glob("bundles-v*/*/")))
def test_a_bundle_of_any_version_is_saved_again_and_predicts_alike(folder, tmp_path):
    texts = json.loads((folder.parent / "expected.json").read_text())["texts"]
    earlier = TextGraphClassifier.load(folder)
    earlier.save(tmp_path)
    found = TextGraphClassifier.load(tmp_path).predict_proba(texts)
    np.testing.assert_array_equal(found, earlier.predict_proba(texts))


@pytest.mark.parametrize("error", [KeyError("mine"), RuntimeError("mine"), MemoryError()])
def test_an_error_in_a_users_factory_is_not_called_damage(tmp_path, error):
    def failing(num_nodes, num_classes):
        raise error

    TextGraphClassifier(StockLayers, model_options={"max_epochs": 1}).fit(*TOY).save(tmp_path)
    with pytest.raises(type(error)):
        TextGraphClassifier.load(tmp_path, model=failing)


def test_running_out_of_memory_is_not_called_damage(monkeypatch):
    # No frame of this test is in the traceback, so the error's type alone decides.
    monkeypatch.setattr(TextGraphClassifier, "_plan", partial(torch.empty, 2**58))
    with pytest.raises(RuntimeError, match="allocate memory"):
        TextGraphClassifier.load(FIXTURES / "skip-gcn")


@pytest.mark.parametrize(
    "edit",
    [
        lambda state: state["labels"]["classes"].insert(0, "added"),
        lambda state: state["labels"].update(form="lists"),
        lambda state: state["learner"]["graph"]["words"].pop(),
        lambda state: state["calibration"].update(slopes="steep"),
        lambda state: state.update(by_sentence="no"),
    ],
)
def test_an_edited_manifest_is_refused(tmp_path, edit):
    folder = shutil.copytree(FIXTURES.with_name("bundles-v2") / "skip-gcn", tmp_path / "model")
    edit(state := json.loads((folder / "model.json").read_text()))
    (folder / "model.json").write_text(json.dumps(state))
    with pytest.raises(InputError, match="damaged"):
        TextGraphClassifier.load(folder)


def test_savers_at_once_leave_one_whole_model(tmp_path):
    classifier = TextGraphClassifier().fit(*TOY)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(classifier.save, [tmp_path] * 40))
    assert len(list(tmp_path.iterdir())) <= 5
    assert TextGraphClassifier.load(tmp_path).predict(["car"]) == [-1]


@pytest.mark.parametrize("name", ["default", "several-labels", "text-gcn", "gated-gcn", "filed"])
def test_the_first_releases_models_open(shared, name):
    classifier = TextGraphClassifier.load(shared.parent / "released/2a1ff17" / name)
    word = classifier.top_words(1)[classifier.classes_[-1]][0]
    assert classifier.predict_proba([word]).argmax() == len(classifier.classes_) - 1


def test_options_and_label_types_survive(tmp_path):
    options = {"class_weight": {1: np.float32(2)}, "graph_options": {"stop_words": {"old"}}}
    classifier = TextGraphClassifier(**options, seed=np.int64(3)).fit(*TOY)
    options["graph_options"]["stemmer"] = "porter"
    classifier.set_params(model="text-gcn").save(tmp_path)  # What was fitted is what is saved.
    loaded = TextGraphClassifier.load(tmp_path)
    assert loaded.predict(["apple", "car"]).tolist() == [1, -1]
    assert (loaded.class_weight, loaded.graph_options) == ({1: 2}, {"stop_words": ["old"]})


def test_a_factory_of_another_shape_is_named(tmp_path):
    def make(num_nodes, num_classes):
        return StockLayers(num_nodes + 1, num_classes)

    TextGraphClassifier(StockLayers, model_options={"max_epochs": 1}).fit(*TOY).save(tmp_path)
    with pytest.raises(InputError, match=r"does not make the model that was saved.*has the shape"):
        TextGraphClassifier.load(tmp_path, model=make)


def test_an_own_tokenizer_must_be_given_again(tmp_path):
    TextGraphClassifier(graph_options={"tokenizer": str.split}).fit(*TOY).save(tmp_path)
    with pytest.raises(InputError, match="your own tokenizer"):
        TextGraphClassifier.load(tmp_path)
    assert TextGraphClassifier.load(tmp_path, tokenizer=str.split).predict(["car"]) == [-1]


def test_an_encoder_may_move_but_not_change(tiny_bert, tmp_path):
    from transformers import AutoModel

    options = {"encoder": tiny_bert, "encoder_options": {"cache": tmp_path / "cache"}}
    TextGraphClassifier(**options).fit(*TOY).save(tmp_path / "model")
    assert len(list((tmp_path / "cache").iterdir())) == 1
    moved = {"encoder": shutil.copytree(tiny_bert, tmp_path / "moved"), "cache": False}
    assert TextGraphClassifier.load(tmp_path / "model", **moved).predict(["red apple"]) == [1]
    model = AutoModel.from_pretrained(tiny_bert)
    torch.nn.init.normal_(model.embeddings.word_embeddings.weight)
    model.save_pretrained(moved["encoder"])
    with pytest.raises(InputError, match="not the one"):
        TextGraphClassifier.load(tmp_path / "model", **moved)


@pytest.mark.parametrize("pattern", ["*.json", "*.safetensors"])
def test_a_truncated_file_is_named(tmp_path, pattern):
    (file,) = shutil.copytree(FIXTURES / "skip-gcn", tmp_path / "model").glob(pattern)
    file.write_bytes(file.read_bytes()[:-20])
    with pytest.raises(InputError, match=f"{file.name} is.* damaged"):
        TextGraphClassifier.load(tmp_path / "model")


def test_a_later_format_is_refused(tmp_path):
    file = shutil.copytree(FIXTURES / "skip-gcn", tmp_path / "model") / "model.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format_version": 99}))
    with pytest.raises(InputError, match="Upgrade"):
        TextGraphClassifier.load(tmp_path / "model")


@pytest.mark.parametrize("failing", ["weights", "model.json"])
def test_an_interrupted_save_leaves_the_earlier_model(tmp_path, monkeypatch, failing):
    TextGraphClassifier().fit(*TOY).save(tmp_path)
    later, replace = (
        TextGraphClassifier().fit(TOY[0], list("ffvv"), sample_weight=[1, 2, 3, 4]),
        Path.replace,
    )

    def interrupted(self, target):
        if target.name.startswith(failing):
            raise KeyboardInterrupt
        return replace(self, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", interrupted)
        with pytest.raises(KeyboardInterrupt):
            later.save(tmp_path)
    assert TextGraphClassifier.load(tmp_path).predict(["car"]) == [-1]
    later.save(tmp_path)
    assert len(list(tmp_path.iterdir())) == 2


def test_another_programs_file_is_not_replaced(tmp_path):
    (tmp_path / "model.json").write_text("{}")
    with pytest.raises(InputError, match="would replace"):
        TextGraphClassifier().fit(*TOY).save(tmp_path)
    assert (tmp_path / "model.json").read_text() == "{}"
