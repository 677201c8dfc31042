"""Raw text to a graph, beside TfidfVectorizer, or counting windows' pairs in a dictionary."""

import math
import re
from collections import Counter
from functools import partial
from itertools import combinations

import torch
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks import common
from tg_textgraph.graph import TextGraphBuilder
from tg_textgraph.text import english_stop_words

WINDOW = 20


def dictionary_edges(texts: list[str]) -> tuple[dict, dict]:
    """The paper preset's TF-IDF and PMI weights in plain Python, with its counting loops in C."""
    stop_words, documents = english_stop_words(), []
    for text in texts:
        text = re.sub(r"[^A-Za-z0-9(),!?'`]", " ", text)
        text = re.sub(r"([,!()?])", r" \1 ", re.sub(r"('s|'ve|n't|'re|'d|'ll)", r" \1", text))
        documents.append([word for word in text.lower().split() if word not in stop_words])
    frequency = Counter(word for document in documents for word in document)
    documents = [[word for word in document if frequency[word] >= 5] for document in documents]

    alone, together, windows = Counter(), Counter(), 0
    for document in documents:
        for start in range(max(len(document) - WINDOW, 0) + 1):
            window = sorted(document[start : start + WINDOW])
            alone.update(set(window))
            together.update(combinations(window, 2))
            windows += 1
    pmi = {
        (a, b): weight
        for (a, b), count in together.items()
        if a != b and (weight := math.log(count * windows / (alone[a] * alone[b]))) > 0
    }
    holders = Counter(word for document in documents for word in set(document))
    tf_idf = {
        (row, word): count * math.log(len(documents) / holders[word])
        for row, document in enumerate(documents)
        for word, count in Counter(document).items()
    }
    return tf_idf, pmi


def main() -> None:
    parser = common.parser(__doc__, ["20ng"])
    parser.add_argument("--dictionary", action="store_true", help="slow; try --datasets r8")
    arguments = parser.parse_args()
    for name in arguments.datasets:
        texts = common.corpus(name, arguments).texts
        builder = TextGraphBuilder.from_preset("paper")
        data = builder.build(texts)  # The first call loads, or compiles, the kernels.
        tasks = {
            "paper": builder.build,
            "default": TextGraphBuilder().build,
            "tf_idf": TfidfVectorizer().fit_transform,
        }
        seconds = common.median_seconds(
            {key: partial(task, texts) for key, task in tasks.items()}, 3
        )
        ratios = {key: seconds[key] / seconds["tf_idf"] for key in ("paper", "default")}
        common.report(dataset=name, seconds=seconds, times_tf_idf=ratios)
        if not arguments.dictionary:
            continue

        plain: list[dict] = []
        seconds |= common.median_seconds(
            {"dictionary": lambda p=plain, t=texts: p.extend(dictionary_edges(t))}, 1
        )
        node = {word: len(texts) + i for i, word in enumerate(builder.nodes_.words)}
        expected = sorted(
            (*sorted((node.get(a, a), node[b])), weight)
            for edges in plain
            for (a, b), weight in edges.items()
        )
        upper = data.edge_index[0] < data.edge_index[1]
        ours = torch.cat([data.edge_index[:, upper], data.edge_weight[None, upper]]).T
        torch.testing.assert_close(ours, torch.tensor(expected), rtol=1e-6, atol=1e-6)
        common.report(
            dataset=name, seconds=seconds, speedup=seconds["dictionary"] / seconds["paper"]
        )


if __name__ == "__main__":
    main()
