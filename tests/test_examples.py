"""Runs each script in docs/examples, and checks what it leaves in its variables."""

import re
import runpy
import sys
from pathlib import Path

import pytest
from torch_geometric.typing import WITH_TORCH_SPARSE

EXAMPLES = Path(__file__).parents[1] / "docs" / "examples"


@pytest.fixture
def run(device, monkeypatch, tmp_path):
    def run_script(name):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, str(device)])
        return runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name=name)

    return run_script


@pytest.mark.filterwarnings("ignore:::lightning")
@pytest.mark.parametrize(
    "name",
    [
        "own_model",
        "stock_layers",
        "heterogeneous",
        "with_lightning",
        "torch_tools",
        "mini_batches",
        "sampling",
    ],
)
def test_every_model_learns(run, name):
    if name == "mini_batches":
        pytest.importorskip("torch_sparse")
    accuracy = run(name)["accuracy"]
    assert min(accuracy.values()) > 0.8, accuracy


def test_adjacency_formats(run):
    answers = run("adjacency_formats")["answers"]
    assert len(answers) == 3 + WITH_TORCH_SPARSE
    assert all(tensor.any() for answer in answers for tensor in answer)


def test_the_explainer_marks_only_edges_that_reach_the_document(run):
    found = run("explainer")
    (sources, targets), mask = found["data"].edge_index, found["explanation"].edge_mask
    neighbours = [found["document"], *sources[targets == found["document"]].tolist()]
    assert set(targets[mask > 0].tolist()) == set(neighbours)
    words = set(re.findall(r"\w+", found["corpus"].texts[found["document"]].lower()))
    assert len(words & set(found["words"])) == len(found["words"]) >= 3


def test_a_new_model_is_compared_saved_and_used_in_30_lines(run):
    found = run("new_model")
    assert len((EXAMPLES / "new_model.py").read_text().splitlines()) <= 30
    assert [model["mean"] > 0.6 for model in found["results"].to_dict()["models"].values()] == [
        True
    ] * 4
    assert found["classifier"].predict(["Roast the garlic"]).tolist() == ["food"]


def test_a_layer_on_our_kernel_equals_the_stock_one(run):
    assert run("own_layer")["difference"] < 1e-5
