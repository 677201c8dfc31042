import pytest
import torch

from tg_textgraph import InputError, TextGraphClassifier
from tg_textgraph._memory import available_memory
from tg_textgraph.ops import device


def test_a_gpu_without_kernels_gives_way_to_the_cpu(monkeypatch):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nFor debugging, consider")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernel)
    monkeypatch.setattr(device, "_gpu_works", device._gpu_works.__wrapped__)
    with pytest.warns(UserWarning, match=r"no kernel image is available\), so the CPU"):
        assert device.choose_device("auto").type == "cpu"


def test_the_free_memory_can_be_given(monkeypatch):
    monkeypatch.setenv("TG_TEXTGRAPH_MEMORY_GIB", "1000")
    assert available_memory() == 1000 * 2**30
    monkeypatch.setenv("TG_TEXTGRAPH_MEMORY_GIB", "1e-9")
    with pytest.raises(InputError, match="set TG_TEXTGRAPH_MEMORY_GIB"):
        TextGraphClassifier().fit(["red apple", "fast car"], ["fruit", "vehicle"])
    monkeypatch.setenv("TG_TEXTGRAPH_MEMORY_GIB", "lots")
    with pytest.raises(InputError, match="a number of GiB"):
        available_memory()


def test_small_work_leaves_the_gpu_alone(monkeypatch):
    tried = []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(device, "_gpu_works", lambda: tried.append(True))
    TextGraphClassifier().fit(["red apple", "fast car"], ["fruit", "vehicle"])
    assert not tried
    TextGraphClassifier().fit(["red apple " * 30_000, "fast car " * 30_000], ["fruit", "vehicle"])
    assert tried
