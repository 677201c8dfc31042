import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

# Triton reads this when it is first imported, which PyG does. It then runs kernels in NumPy.
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"

from tg_textgraph.graph import TextGraphBuilder
from tg_textgraph.text import sample_corpus

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).parents[2] / "shared" / "data"


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    torch.manual_seed(0)


def fail_if_skipped(report):
    """In CI, with the real data at hand, only a GPU or torch-sparse may be missing."""
    reason = str(report.longrepr)
    optional = "needs a GPU" in reason or "torch_sparse" in reason
    if report.skipped and not optional and os.environ.get("CI") and SHARED.parent.is_dir():
        report.outcome, report.longrepr = "failed", f"CI must run this test: {reason}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_if_skipped((yield))


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def device(request):
    return torch.device(request.param)


@pytest.fixture
def shared():
    if not SHARED.parent.is_dir():
        pytest.skip("needs the benchmark corpora beside the checkout")
    return SHARED


@pytest.fixture
def sample():
    """The sample corpus's graph, and the builder that made it."""
    builder = TextGraphBuilder()
    return builder.build(sample_corpus()), builder


@pytest.fixture
def threads():
    """Sets torch's thread count for one test."""
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    """The folder of a real BERT with made-up weights, saved at half precision."""
    from tests import toy

    return toy.save_tiny_bert(tmp_path_factory.mktemp("bert"))


@pytest.fixture
def require():
    """Skips for want of something that a user's machine may lack. CI must have it."""

    def skip_or_fail(available, what):
        if not available:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")

    return skip_or_fail


@pytest.fixture(scope="session")
def pretrained(tmp_path_factory):
    """CoRel's options for the real default models, which are downloaded once."""
    from tg_textgraph import InputError
    from tg_textgraph.taxonomy import CoRel

    options = {"cache": tmp_path_factory.mktemp("pretrained")}
    try:
        CoRel(**options).rank_parents(["pear"], ["fruit", "tool"])
    except InputError as error:
        pytest.skip(f"needs the default models: {error}")
    return options
