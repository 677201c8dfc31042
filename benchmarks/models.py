"""The baselines and a user's model, each with its defaults, through `compare`.

baselines    SGC, S²GC, WideMLP, TextING, and Text GCN's layers from a factory
fine-tuning  BertGCN and the default model, with all-MiniLM-L6-v2 frozen and fine-tuned
sampling     Text GCN under the paper's preset, in full batches and in sampled mini-batches
topics       no topics, and both scalings, scored on a quarter of the training rows
"""

import resource

from benchmarks import common, records
from tg_textgraph import TextGraphClassifier
from tg_textgraph.nn import TextGCN

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
#: The paper's own rule would stop at the first noisy epoch.
SAMPLED = {"batch_size": 512, "stopping": "best"}


def text_gcn(num_nodes, num_classes):
    return TextGCN(num_nodes, 200, num_classes)


EXPERIMENTS = {
    "baselines": {
        "SGC, transductive": {"model": "sgc", "transductive": True},
        "S²GC, transductive": {"model": "ssgc", "transductive": True},
        "WideMLP": {"model": "wide-mlp"},
        "Text GCN's layers from a factory": {"model": text_gcn},
        "TextING": {"model": "texting", "encoder": ENCODER},
    },
    "fine-tuning": {
        "BertGCN, frozen": {"model": "bert-gcn", "fine_tune": False},
        "BertGCN": {"model": "bert-gcn"},
        "The default, frozen": {"encoder": ENCODER},
        "The default, fine-tuned": {"encoder": ENCODER, "fine_tune": True},
    },
    "sampling": {
        "Full batch": {"preset": "paper"},
        "Sampled": {"preset": "paper", "model_options": SAMPLED},
    },
    "topics": {
        f"{model}, {scaling or 'no topics'}": {"model": model}
        | ({"topics": "auto", "graph_options": {"topic_scaling": scaling}} if scaling else {})
        for model in ("text-gcn", "gated-gcn")
        for scaling in (None, "degree", "probability")
    },
}


def peak_memory(_):
    """Of the process so far: for one model's, run that model alone."""
    return {"peak_gib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20}


def main() -> None:
    parser = common.parser(__doc__, ["r8", "mr"])
    parser.add_argument("experiment", choices=EXPERIMENTS)
    parser.add_argument("--rows", nargs="+", type=int, help="only these models, counted from 0")
    records.add_arguments(parser, [0, 1, 2])
    arguments = parser.parse_args()
    models = list(EXPERIMENTS[arguments.experiment].items())
    for name in arguments.datasets:
        corpus = common.corpus(name, arguments)
        corpus = common.training_rows(corpus) if arguments.experiment == "topics" else corpus
        for label, options in map(models.__getitem__, arguments.rows or range(len(models))):
            records.compare_seeds(
                arguments.results / "models.jsonl",
                {"dataset": name, "model": label},
                arguments.seeds,
                corpus,
                TextGraphClassifier(**options, device=arguments.device),
                test_size=0.25,
                measure=peak_memory,
            )


if __name__ == "__main__":
    main()
