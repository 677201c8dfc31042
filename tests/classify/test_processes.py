"""Training under torchrun, when a process dies."""

import subprocess
import sys

import numpy as np

from benchmarks.synthetic import write_corpus
from tg_textgraph.storage.bundle import read_bundle

PROGRAM = """
import os, signal, sys
from functools import partial
from tg_textgraph import TextGraphClassifier
from tg_textgraph.linear.stream.training import MiniBatchTraining
from tg_textgraph.ops import processes
from tg_textgraph.text import stream_corpus

step = MiniBatchTraining._step

def dying(run, *arguments):
    if sys.argv[1] == "killed" and run.done == 2 and processes.rank() == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    step(run, *arguments)

def train(name, **options):
    classifier = TextGraphClassifier(graph_options={"max_paired_words": 300}, device="cpu")
    classifier.fit_stream(partial(stream_corpus, "corpus.tsv"), batch_size=100, epochs=2, **options)
    if processes.rank() == 0:
        classifier.save(name)

MiniBatchTraining._step = dying
with processes.joined("cpu"):
    train(sys.argv[1], checkpoint="checkpoint", checkpoint_seconds=0)
    train("unbroken")
"""


def test_a_killed_process_resumes_to_the_model_of_an_unbroken_run(tmp_path):
    write_corpus(tmp_path / "corpus.tsv", documents=600, test=0, classes=3)
    (tmp_path / "program.py").write_text(PROGRAM)

    def launch(name):
        flags = ["--standalone", "--nproc-per-node=2", "--local-addr=127.0.0.1"]
        command = [sys.executable, "-m", "torch.distributed.run", *flags, "program.py", name]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)

    assert launch("killed").returncode
    # An epoch has three batches, so the run resumes in the middle of one.
    assert read_bundle(tmp_path / "checkpoint", "tg_textgraph checkpoint")["done"] in (1, 2)
    assert (done := launch("resumed")).returncode == 0, done.stderr
    resumed, unbroken = (read_bundle(tmp_path / name) for name in ("resumed", "unbroken"))
    for part in ("learner", "calibration", "history"):
        np.testing.assert_equal(resumed[part], unbroken[part])
