"""The waits that a user feels, each beside its yardstick in the same run.

predict   the whole command on six rows, beside a process that loads a scikit-learn pipeline
sample    train --sample, at first and again, beside a process that imports PyG and scikit-learn
fit       the default fit, tuning included, beside one fit of the everyday peer
encode    all-MiniLM-L6-v2 beside sentence-transformers, which must be installed
busy      training while another process keeps a core busy, beside training alone
torchrun  a stream of 200,000 documents in 1, 2 and 4 processes of one thread each

--data is a folder that holds classification/ and everyday/.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from functools import partial
from pathlib import Path

import joblib
import numpy as np

from benchmarks import common, peers, records
from benchmarks.everyday import CORPORA
from benchmarks.filing.corpora import load
from benchmarks.models import ENCODER
from benchmarks.synthetic import write_corpus
from tg_textgraph import TextGraphClassifier
from tg_textgraph.encoders import load_encoder
from tg_textgraph.text import sample_corpus

PEER = "import joblib; print(joblib.load('peer.joblib').predict(open('six.txt').readlines()))"


def python(*arguments, **variables):
    environment = os.environ | variables | {"PYTHONPATH": str(Path(__file__).parents[1])}
    return subprocess.check_output([sys.executable, *arguments], env=environment, text=True)


def command(*arguments, **variables):
    return python("-m", "tg_textgraph", *arguments, **variables)


def timed(work, rounds, ours, peer):
    return {"work": work} | common.median_seconds({"ours": ours, "peer": peer}, rounds)


def predict(data):
    train = common.split(load(data, "banking77"), "train")
    TextGraphClassifier().fit(train).save("model")
    joblib.dump(peers.svm().fit(train.texts, train.labels), "peer.joblib")
    Path("six.txt").write_text("\n".join(train.texts[::1700]))
    yield timed(
        "predict", 5, partial(command, "predict", "model", "six.txt"), partial(python, "-c", PEER)
    )


def sample(data):
    run = partial(command, "train", "--sample", "--quiet", NUMBA_CACHE_DIR="kernels")
    imports = partial(python, "-c", "import torch_geometric, sklearn")
    imports()
    yield timed("sample, at first", 1, run, imports)
    yield timed("sample, again", 3, run, imports)


def fit(data):
    corpora = {name: common.split(load(data, name), "train") for name in [*CORPORA, "r8", "20ng"]}
    corpora["1,000 of r8"] = corpora["r8"].select(range(0, 5000, 5))
    TextGraphClassifier().fit(corpora["1,000 of r8"])  # The kernels load.
    for name, corpus in corpora.items():
        theirs = partial(peers.Peer(peers.svm(corpus.multi_label)).fit, corpus.texts, corpus.labels)
        yield timed(
            f"fit {name}",
            3 if len(corpus) < 5000 else 1,
            partial(TextGraphClassifier().fit, corpus),
            theirs,
        )


def encode(data):
    from sentence_transformers import SentenceTransformer

    theirs, texts = SentenceTransformer(ENCODER, device="cpu"), load(data, "r8").texts[:500]
    theirs.max_seq_length, corpus = 128, load(data, "banking77")
    for bfloat16 in (False, True):
        ours = load_encoder(ENCODER, "cpu", cache=False, bfloat16=bfloat16)
        cosines = np.sum(ours(texts[:100]) * theirs.encode(texts[:100]), axis=1)
        row = timed(
            "encode" + ", bfloat16" * bfloat16,
            1,
            partial(ours, texts),
            partial(theirs.encode, texts),
        )
        classifier = TextGraphClassifier(encoder=ENCODER, encoder_options={"bfloat16": bfloat16})
        accuracy = classifier.fit(corpus).score(common.split(corpus, "test"))
        yield row | {"least_cosine": float(cosines.min()), "banking77": accuracy}


def busy(data):
    write_corpus(Path("small.tsv"), 20_000, test=0)
    r8 = str(next(data.glob("*/r8.jsonl.gz")))
    runs = {
        "stream": ["small.tsv", "--stream", "--epochs=1"],
        "default": [r8],
        "text-gcn": [r8, "--preset=paper"],
    }

    def seconds(flags):
        return sum(json.loads(command("train", *flags, "--json", "--quiet"))["seconds"].values())

    TextGraphClassifier().fit_stream([sample_corpus()])  # The kernels are compiled.
    for name, flags in runs.items():
        alone = seconds(flags)
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
            try:
                yield {"work": f"busy {name}", "ours": seconds(flags), "peer": alone}
            finally:
                other.kill()


def torchrun(data):
    write_corpus(Path("large.tsv"), 200_000, test=2000)
    train, first = (
        ["-m", "tg_textgraph", "train", "large.tsv", "--stream", "--epochs=1", "--json", "--quiet"],
        None,
    )
    for count in (1, 2, 4):
        launch = ["-m", "torch.distributed.run", "--standalone", f"--nproc-per-node={count}"]
        started = time.perf_counter()
        output = python(*launch * (count > 1), *train, "--device=cpu", OMP_NUM_THREADS="1")
        row = {"ours": time.perf_counter() - started, "accuracy": json.loads(output)["accuracy"]}
        first = first or row
        if count > 1:
            yield row | {
                "work": f"torchrun {count}",
                "peer": first["ours"],
                "peer_accuracy": first["accuracy"],
            }


def main() -> None:
    experiments = {run.__name__: run for run in (predict, sample, fit, encode, busy, torchrun)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("experiments", nargs="+", choices=experiments)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--results", type=Path, default=Path("results"))
    arguments = parser.parse_args()
    data, path = arguments.data.resolve(), arguments.results.resolve() / "speed.jsonl"
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name in arguments.experiments:
            for row in experiments[name](data):
                records.record(path, **row)


if __name__ == "__main__":
    main()
