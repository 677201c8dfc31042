"""The docstrings' examples that download a model skip, as other tests do, when they cannot."""

import pytest

from tests.conftest import pretrained  # noqa: F401


@pytest.fixture(autouse=True)
def models_for_examples(request):
    if request.node.name.endswith((".CoRel", ".RelationClassifier")):
        request.getfixturevalue("pretrained")
