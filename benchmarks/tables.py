"""Rewrites the tables of the classifier, of filing and of speed in docs/benchmarks.md."""

import argparse
import json
from pathlib import Path
from statistics import fmean

from benchmarks import model_tables
from benchmarks.few_labels import tables as few_label_tables
from benchmarks.publish import RECORDED, fill_tables

NAMES = {
    "20ng": "20NG",
    "r8": "R8",
    "r52": "R52",
    "ohsumed": "Ohsumed",
    "mr": "MR",
    "banking77": "BANKING77",
    "clinc150": "CLINC150",
    "nlupp": "NLU++",
    "goemotions": "GoEmotions",
    "nsmc_ko": "NSMC, Korean",
    "wisesight_th": "Wisesight, Thai",
    "attack_procedures": "ATT&CK",
    "esco_occupations": "ESCO",
    "esco_occupations_fr": "ESCO, French",
    "csl_zh": "CSL, Chinese",
    "cebab": "CEBaB",
    "mams": "MAMS",
}
BENCHMARKS = list(NAMES)[:5]
SPEED = {
    "predict": ("`predict` on six rows, whole process", "a saved scikit-learn pipeline"),
    "sample, at first": ("`train --sample`, first run", "importing PyG and scikit-learn"),
    "sample, again": ("The same, later", "the same"),
    **{
        f"fit {name}": (f"The default fit, {NAMES[name]}", "the everyday peer")
        for name in [*list(NAMES)[5:11], "r8", "20ng"]
    },
    "fit 1,000 of r8": ("The default fit, 1,000 rows of R8", "the everyday peer"),
    **{
        f"{work} {name}": (f"{title}, {NAMES[name]}", peer)
        for work, title, peer in [
            ("epoch", "A Text GCN epoch", "`GCNConv` on CSR"),
            ("product", "The sparse product at width 200", "{fastest}"),
            ("ssgc", "Ten steps of S²GC", "`SSGConv` on CSR"),
            ("appnp", "Ten steps of APPNP", "`APPNP` on CSR"),
        ]
        for name in ("r8", "20ng", "mr")
    },
    "encode": ("Encoding 500 of R8's texts", "sentence-transformers"),
    "encode, bfloat16": ("The same, with `bfloat16`", "the same, in float32"),
    "busy stream": ("A stream, with one core busy", "both cores free"),
    "busy default": ("The default fit, with one core busy", "the same"),
    "busy text-gcn": ("Text GCN, with one core busy", "the same"),
    "torchrun 2": ("200,000 documents in two processes", "one process"),
    "torchrun 4": ("The same in four, on the two cores", "the same"),
}


def latest(folder, file, by, **key):
    """The last run of each combination of the fields ``by``, in the order of their first runs."""
    rows = map(json.loads, (folder / f"{file}.jsonl").read_text(encoding="utf-8").splitlines())
    found = {tuple(map(row.get, by.split())): row for row in rows if key.items() <= row.items()}
    return list(found.values())


def percent(*shares, digits=1):
    return ", ".join(f"{100 * share:.{digits}f}" for share in shares)


def milliseconds(seconds):
    return "" if seconds is None else f"{float(f'{1000 * seconds:.3g}'):,g}"


def peak_mib(run):
    return " and ".join(f"{1024 * run[side]:,.0f}" for side in ("peer_gib", "ours_gib"))


def classifier(folder):
    def cells(setting, model="skip-gcn", field="accuracy"):
        for name in BENCHMARKS:
            runs = latest(folder, "classifier", "seed", dataset=name, setting=setting, model=model)
            mean = fmean([run[field] for run in runs] or [0])
            yield (
                ""
                if not runs
                else percent(mean, digits=2)
                if field == "accuracy"
                else f"{mean:.3f}"
            )

    yield ["Setting", "", *map(NAMES.get, BENCHMARKS)]
    yield ["`default`", "Inductive, nothing pretrained", *cells("default")]
    yield ["", "The tuned SVM", *cells("default", "svm")]
    yield ["", "The default's calibration error", *cells("default", field="calibration_error")]
    for setting, about in {
        "no-hops": "Without word-word edges and character n-grams",
        "unlabelled": "Given the test texts without labels",
        "encoder": "With all-MiniLM-L6-v2, frozen",
        "stream": "In mini-batches",
    }.items():
        yield [f"`{setting}`", about, *cells(setting)]


def everyday(folder):
    yield ["Corpus", "Labels a class", "Encoder", "Ours", "The peer", "Our calibration error"]
    for experiment, encoder in (("plain", ""), ("encoder", "all-MiniLM-L6-v2")):
        for run in latest(folder, "everyday", "dataset labels", experiment=experiment):
            scores = (percent(run[side], digits=2) for side in ("score", "peer"))
            yield [
                NAMES[run["dataset"]],
                run["labels"],
                encoder,
                *scores,
                f"{run['calibration_error']:.3f}",
            ]


def self_training(folder):
    yield [
        "Corpus",
        "Labels",
        "With the unlabelled rows",
        "Without self-training or propagation",
        "Calibration error, with",
    ]
    for run in latest(folder, "everyday", "dataset label_share", experiment="self-training"):
        budget = (
            f"{run['label_share']:.0%}"
            if "label_share" in run
            else f"{run['labels_per_class']} a class"
        )
        yield [
            NAMES[run["dataset"]],
            budget,
            percent(run["with"]),
            percent(run["without"]),
            f"{run['calibration_error']:.3f}",
        ]


def abstention(folder):
    yield [
        "",
        "Out-of-scope queries rejected",
        "In-scope queries labelled rightly",
        "Precision, in scope",
    ]
    for run in latest(folder, "everyday", "target", experiment="abstention"):
        flag = "`--abstain`" if run["target"] == "True" else f"`--precision {run['target']}`"
        yield [flag, *(percent(run[name]) for name in ("rejected", "right", "precision"))]


EXACT = {"Exact paths": "accuracy", "Mean confidence": "confidence", "Unfiled": "nowhere"}


def names(folder):
    yield ["Corpus", "Given", "`assign`", "The nearest name", "Mean confidence", "Unfiled"]
    given = {
        "names": "The names",
        "1%": "And 1% of the labels",
        "no encoder": "The names, with no encoder",
        "tree": "The names under six parents",
    }
    for run in latest(folder, "filing", "dataset setting", experiment="names"):
        scores = (percent(run[name]) for name in ("accuracy", "peer", "confidence", "nowhere"))
        yield [NAMES[run["dataset"]], given[run["setting"]], *scores]


def trees(folder):
    yield ["Tree", "Labels a node", "`assign`, by level", "The peer", *EXACT]
    for run in latest(folder, "filing", "dataset labels", experiment="trees"):
        yield [
            NAMES[run["dataset"]],
            str(run["labels"]),
            percent(*run["levels"]),
            percent(*run["peer"]),
            *(percent(run[field]) for field in EXACT.values()),
        ]


def lopsided(folder):
    columns = {"The nearest name": "peer"} | EXACT
    columns |= {"Mean recall of a topic": "recall", "The nearest name's": "peer_recall"}
    yield ["Corpus", "Documents", *columns]
    for name in ("20ng", "r52", "esco_occupations"):
        runs = latest(folder, "filing", "draw", experiment="lopsided", dataset=name)
        means = (fmean(run[field] for run in runs) for field in columns.values())
        yield [NAMES[name], f"{fmean(run['documents'] for run in runs):,.0f}", *map(percent, means)]


def several(folder):
    yield [
        "Micro-F1, macro-F1",
        "`--multi-label`",
        "The regular expression",
        "The best constant answer",
    ]
    for run in latest(folder, "filing", "dataset", experiment="several"):
        yield [
            NAMES[run["dataset"]],
            *(percent(*run[side]) for side in ("f1", "expression", "constant")),
        ]


def missing(folder):
    yield [
        "Mean over the branches",
        "Its documents unfiled",
        "Others unfiled",
        "The best proposed branch's share from it",
    ]
    for name in ("20ng", "esco_occupations", "banking77"):
        runs = latest(folder, "filing", "branch", experiment="missing", dataset=name)
        means = (
            fmean(run[field] for run in runs) for field in ("unfiled", "others_unfiled", "purity")
        )
        yield [NAMES[name], *map(percent, means)]


def discovery(folder):
    (run,) = latest(folder, "filing", "dataset", experiment="discovery", dataset="20ng")
    yield ["Normalised mutual information, 20NG", "Filed under the proposal", "k-means"]
    for level in ("topics", "subtopics"):
        yield [f"By {level}", *(f"{score:.2f}" for score in run[level])]


def speed(folder):
    yield ["Work", "Ours, s", "Beside", "Its time, s", "Ours over its"]
    for work, (title, peer) in SPEED.items():
        for run in latest(folder, "speed", "work", work=work):
            ours, theirs, ratio = (
                f"{float(f'{x:.3g}'):g}"
                for x in (run["ours"], run["peer"], run["ours"] / run["peer"])
            )
            yield [title, ours, peer.format(**run), theirs, ratio]


def layers(folder):
    yield [
        "Layer",
        "Edges",
        "Stock, ms",
        "Accelerated, ms",
        "Times faster",
        "On a new graph, ms",
        "Stock on CSR, ms",
        "Peak MiB, stock and accelerated",
    ]
    for run in latest(folder, "layers", "layer edges", dataset="r8"):
        stock, ours, new_graph, csr = (
            milliseconds(run[side]) for side in ("peer", "ours", "new_graph", "csr")
        )
        gain = f"{run['peer'] / run['ours']:.1f}"
        peaks = peak_mib(run)
        yield [run["layer"], f"{run['edges']:,}", stock, ours, gain, new_graph, csr, peaks]


def gpu_kernels(folder):
    yield ["Work", "Ours, ms", "Beside", "Its time, ms", "Times faster", "Peak MiB, its and ours"]
    titles = SPEED | {
        f"bfloat16 {name}": (f"The product in bfloat16, {NAMES[name]}", "ours in float32")
        for name in BENCHMARKS
    }
    for run in latest(folder, "gpu", "work"):
        if run["work"] in titles:
            title, peer = titles[run["work"]]
            peaks = ""
        elif "peer_gib" in run:
            title, peer = f"Accelerated {run['work']}", "stock, on the edge list"
            peaks = peak_mib(run)
        else:
            continue
        ours, theirs = milliseconds(run["ours"]), milliseconds(run["peer"])
        yield [title, ours, peer.format(**run), theirs, f"{run['peer'] / run['ours']:.1f}", peaks]


def gpu_fits(folder):
    yield ["A whole fit on R8", "GPU, s", "CPU, s", "Accuracy, GPU and CPU"]
    titles = {"default": "The default", "text-gcn": "Text GCN", "sampled": "Text GCN, sampled"}
    for work, title in titles.items():
        for run in latest(folder, "gpu", "work", work=f"{work} r8"):
            accuracies = percent(run["ours_accuracy"], run["peer_accuracy"], digits=2)
            yield [title, f"{run['ours']:.1f}", f"{run['peer']:.1f}", accuracies]


TABLES = model_tables.TABLES | few_label_tables.TABLES
TABLES |= {
    table.__name__: table
    for table in (
        classifier,
        everyday,
        self_training,
        abstention,
        names,
        trees,
        lopsided,
        several,
        missing,
        discovery,
        speed,
        layers,
        gpu_kernels,
        gpu_fits,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=RECORDED)
    page = model_tables.PAGE.read_text(encoding="utf-8")
    model_tables.PAGE.write_text(
        fill_tables(page, TABLES, parser.parse_args().results), encoding="utf-8"
    )


if __name__ == "__main__":
    main()
