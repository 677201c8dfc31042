"""Caches are private and bounded, and a run can do without them."""

import os
import time

import numpy as np
import pytest
import torch

from tests.storage.disks import full_disk
from tg_textgraph._kernels import kernel
from tg_textgraph.encoders.cache import cache_folder
from tg_textgraph.encoders.documents import load_encoder
from tg_textgraph.taxonomy.mining import Miner
from tg_textgraph.text import sample_corpus

TEXTS = sample_corpus().texts
CPU = torch.device("cpu")


@pytest.mark.parametrize("named", [False, True])
def test_only_the_owner_can_read_a_cache(tmp_path, monkeypatch, tiny_bert, named):
    (folder := tmp_path / "tg_textgraph").mkdir(0o755)
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / name)
    cache = folder if named else True
    Miner()(TEXTS, [], 2, 0, cache_folder(cache))
    load_encoder(tiny_bert, CPU, cache=cache)(TEXTS[:3])
    modes = [path.stat().st_mode & 0o077 for path in folder.rglob("*")]
    assert modes == [0] * 4
    assert bool(folder.stat().st_mode & 0o077) == named


def test_expired_and_least_used_entries_go_and_other_files_stay(tmp_path, monkeypatch):
    monkeypatch.setenv("TG_TEXTGRAPH_CACHE_GIB", str(2500 / 2**30))
    names = [f"vectors-v1-{digit * 24}.sqlite" for digit in "0123"]
    files = zip([*names, "notes.txt"], [0, 1, 2, 31, 99], [1000, 1000, 1000, 1, 9000], strict=True)
    for name, days, size in files:
        (tmp_path / name).write_bytes(bytes(size))
        used = time.time() - days * 86400
        os.utime(tmp_path / name, (used, used))
    cache_folder(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {*names[:2], "notes.txt"}


def test_one_file_of_vectors_stays_within_the_limit(tmp_path, monkeypatch, tiny_bert):
    texts = [f"{first[:30]} {second[:30]}" for first in TEXTS[:40] for second in TEXTS[:40]]
    expected = load_encoder(tiny_bert, CPU, cache=tmp_path / "whole")(texts)
    (whole,) = (tmp_path / "whole").iterdir()
    limit = whole.stat().st_size * 0.9
    monkeypatch.setenv("TG_TEXTGRAPH_CACHE_GIB", str(limit / 2**30))
    found = load_encoder(tiny_bert, CPU, cache=tmp_path / "bounded")(texts)
    np.testing.assert_array_equal(found, expected)
    assert 0 < (tmp_path / "bounded" / whole.name).stat().st_size <= limit


def test_a_full_disk_costs_no_vectors_and_no_terms(tmp_path, tiny_bert):
    expected = load_encoder(tiny_bert, CPU, cache=False)(TEXTS)
    encode = load_encoder(tiny_bert, CPU, cache=tmp_path)
    terms = Miner()(TEXTS, [], 2, 0, None).index
    with pytest.warns(UserWarning, match=r"vectors-v1.*Going on"), full_disk(100):
        found = encode(TEXTS)
    with pytest.warns(UserWarning, match=r"terms-v.*Going on"), full_disk(100):
        mined = Miner()(TEXTS, [], 2, 0, tmp_path).index
    np.testing.assert_array_equal(found, expected)
    assert mined.find("team") == terms.find("team") is not None


def test_a_full_disk_costs_no_compiled_kernel(tmp_path, monkeypatch):
    def double(number):
        return 2 * number

    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    compiled = kernel(double)
    with full_disk(10):
        found = compiled(4)
    assert found == kernel(double)(4) == 8
    assert list(tmp_path.rglob("*.nbc"))


def test_damaged_terms_are_mined_again(tmp_path):
    expected = Miner()(TEXTS, [], 2, 0, tmp_path).index.find("team")
    (manifest,) = tmp_path.glob("*/model.json")
    manifest.write_text("")
    assert Miner()(TEXTS, [], 2, 0, tmp_path).index.find("team") == expected
    assert manifest.stat().st_size
