"""How often the host waits for a GPU. The strict device counts it: see strict_device.py."""

import sys

import pytest

from tg_textgraph import TextGraphClassifier
from tg_textgraph.text import sample_corpus


@pytest.fixture
def strict():
    """The strict device's module, with its counts at zero."""
    if "tests.strict_device" not in sys.modules:
        pytest.skip("needs a GPU whose waits are counted, which is the strict device")
    module = sys.modules["tests.strict_device"]
    module.waits.clear()
    module.launches.clear()
    return module


def fit(model="skip-gcn", **options):
    corpus = sample_corpus()
    classifier = TextGraphClassifier(model=model, device="cuda", model_options=options)
    classifier.fit(corpus.texts[:60], corpus.labels[:60])


@pytest.mark.cuda
def test_the_default_fit_seldom_waits_and_sorts_nothing(strict):
    fit()
    assert strict.launches["mm"] > 100
    assert strict.waits.total() <= 100
    assert not strict.launches["_unique2"] + strict.launches["sort"]


@pytest.mark.cuda
def test_a_sampled_batch_waits_only_to_check_its_ids_edges_and_weights(strict):
    fit("text-gcn", batch_size=100, num_neighbors=[5, 5], max_epochs=1)
    first = strict.waits.total()
    fit("text-gcn", batch_size=100, num_neighbors=[5, 5], max_epochs=2)
    second_epoch = strict.waits.total() - 2 * first
    # It has a batch to train on, one to validate and one to refit, and the result of each is read.
    assert 0 < second_epoch - 3 <= 4 + 3 + 4


def test_the_strict_device_is_loaded_only_as_a_plugin(request):
    """Once it is registered, torch takes it for the accelerator, and CUDA's backward pass fails."""
    is_plugin = request.config.pluginmanager.has_plugin("tests.strict_device")
    assert is_plugin or "tests.strict_device" not in sys.modules
