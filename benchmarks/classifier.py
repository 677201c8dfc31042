"""The classifier's test accuracy and calibration in several settings, beside a tuned SVM.

default      inductive, with nothing pretrained
unlabelled   the same, given the test texts without their labels
encoder      with the frozen encoder that does best on validation rows
no-hops      the default without message passing: no word-word edges and no piece nodes
stream       the default in mini-batches, with the stream's limits on the graph
1%, 5%, 10%  that share of the training labels, and the other training texts unlabelled
"""

from functools import partial

from benchmarks import common, records
from tg_textgraph import TextGraphClassifier
from tg_textgraph.classify import Evaluation
from tg_textgraph.text import Corpus

SETTINGS = {
    "default": {},
    "unlabelled": {"transductive": True},
    "encoder": {},
    "stream": {},
    "no-hops": {"graph_options": {"word_edges": False, "pieces": False}},
    **{share: {} for share in ("1%", "5%", "10%")},
}


def choose_encoder(corpus, names, options):
    """By accuracy on a fifth of the training rows."""
    train = common.split(corpus, "train")
    runs = (
        Evaluation.run(
            TextGraphClassifier(encoder=name, **options), Corpus(train.texts, train.labels)
        )
        for name in names
    )
    return (
        max(runs, key=lambda run: run.scores.accuracy).classifier.encoder if names[1:] else names[0]
    )


def run(corpus, setting, options, seed):
    few = setting.endswith("%")
    if few:
        corpus = common.keep_labels(corpus, float(setting[:-1]) / 100, seed)
    classifier = TextGraphClassifier(seed=seed, **options)
    if setting == "stream":
        evaluation = Evaluation(classifier.fit_stream([corpus]), corpus)
    else:
        evaluation = Evaluation.run(classifier, corpus)
    result = {"accuracy": evaluation.scores.accuracy, "ece": evaluation.calibration_error}
    if few or (setting, options["model"]) == ("default", "skip-gcn"):
        result["svm"] = evaluation.svm_scores.accuracy
    return result | {"settings": evaluation.classifier.summary_["settings"]}


def main() -> None:
    parser = common.parser(__doc__, list(common.DATASETS))
    records.add_arguments(parser, [0, 1, 2])
    parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=["default"])
    parser.add_argument("--model", default="skip-gcn")
    parser.add_argument("--encoders", nargs="+", default=["sentence-transformers/all-MiniLM-L6-v2"])
    arguments = parser.parse_args()

    for name in arguments.datasets:
        corpus = common.corpus(name, arguments)
        for setting in arguments.settings:
            key = {"dataset": name, "setting": setting, "model": arguments.model}
            options = SETTINGS[setting] | {"model": arguments.model, "device": arguments.device}
            if setting == "encoder":
                key["encoder"] = options["encoder"] = choose_encoder(
                    corpus, arguments.encoders, options
                )
            once = partial(run, corpus, setting, options)
            records.run_seeds(arguments.results / "classifier.jsonl", key, arguments.seeds, once)


if __name__ == "__main__":
    main()
