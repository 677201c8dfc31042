import pytest

from tests.own_models import StockLayers
from tg_textgraph import TextGraphClassifier
from tg_textgraph.text import sample_corpus

SMALL = {"hidden_channels": 32, "max_epochs": 60}
MODELS = {
    "default": {},
    "topics": {"topics": 4},
    "text-gcn": {"model": "text-gcn", "model_options": SMALL},
    "gated-gcn": {"model": "gated-gcn", "topics": 3, "model_options": SMALL},
    "default, encoder": {"encoder": True},
    "text-gcn, encoder": {"model": "text-gcn", "encoder": True, "model_options": SMALL},
    "ssgc, topics": {"model": "ssgc", "topics": 3},
    "own": {"model": StockLayers},
    "texting": {"model": "texting", "model_options": {"learning_rate": 0.02}},
}


def rows(split):
    corpus = sample_corpus()
    corpus = corpus.select(row for row, name in enumerate(corpus.splits) if name == split)
    return corpus.texts, corpus.labels


@pytest.fixture(scope="session")
def train():
    return rows("train")


@pytest.fixture(scope="session")
def test():
    return rows("test")


@pytest.fixture(scope="session", params=MODELS)
def fitted(request, train, tiny_bert):
    """Each kind of classifier, trained on the sample corpus."""
    options = dict(MODELS[request.param])
    if "encoder" in options:
        options |= {"encoder": tiny_bert, "encoder_options": {"cache": False}}
    return TextGraphClassifier(**options, device="cpu").fit(*train)


@pytest.fixture(params=["skip-gcn", "text-gcn"])
def classifier(request, device):
    """An untrained classifier of either family."""
    options = SMALL if request.param == "text-gcn" else None
    return TextGraphClassifier(request.param, model_options=options, device=str(device))
