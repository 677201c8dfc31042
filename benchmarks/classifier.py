"""The classifier's test accuracy and calibration in several settings, beside a tuned SVM.

default      inductive, with nothing pretrained
unlabelled   the same, given the test texts without their labels
encoder      with the frozen encoder that does best on validation rows
no-hops      the default without message passing: no word-word edges and no piece nodes
stream       the default in mini-batches, with the stream's limits on the graph
1%, 5%, 10%  that share of the training labels, and the other training texts unlabelled
"""

from benchmarks import common, records
from tg_textgraph import TextGraphClassifier
from tg_textgraph.classify import compare

SETTINGS = {
    "default": {},
    "unlabelled": {"transductive": True},
    "encoder": {},
    "stream": {},
    "no-hops": {"graph_options": {"word_edges": False, "pieces": False}},
    **{share: {} for share in ("1%", "5%", "10%")},
}


class Streamed(TextGraphClassifier):
    def fit(self, corpus):
        return self.fit_stream([corpus])


def choose_encoder(corpus, names, options):
    """By accuracy on a fifth of the training rows."""
    if not names[1:]:
        return names[0]
    models = {name: TextGraphClassifier(encoder=name, **options) for name in names}
    runs = compare(common.training_rows(corpus), models, seeds=1).runs
    return max(names, key=lambda name: runs[name][0]["accuracy"])


def settings(evaluation):
    return {"settings": evaluation.classifier.summary_["settings"]}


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
            share = float(setting[:-1]) / 100 if setting.endswith("%") else 1
            models = {
                arguments.model: (Streamed if setting == "stream" else TextGraphClassifier)(
                    **options
                )
            }
            models |= {"svm": "svm"} if share < 1 or setting == "default" else {}
            for label, model in models.items():
                path, task = (
                    arguments.results / "classifier.jsonl",
                    (arguments.seeds, corpus, model),
                )
                records.compare_seeds(
                    path, key | {"model": label}, *task, label_share=share, measure=settings
                )


if __name__ == "__main__":
    main()
