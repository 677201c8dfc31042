"""The text that a training run prints to the terminal."""

from typing import Any


def describe(summary: dict[str, Any]) -> str:
    graph = summary["graph"]
    rows = summary["rows"]
    seconds = summary["seconds"]
    nodes = [f"{graph[kind]:,} {kind}" for kind in ("documents", "words", "topics") if graph[kind]]
    lines = [
        f"Graph     {', '.join(nodes)}; built in {seconds['build']:.1f} s",
        *_describe_links(summary),
        f"Rows      {rows['labelled']:,} labelled, "
        f"{rows['unlabelled']:,} unlabelled, {rows['test']:,} test",
        f"Training  {summary['model']}, in {seconds['train']:.1f} s on {summary['device']}",
    ]
    if summary["accuracy"] is None:
        return "\n".join([*lines, "There are no labelled test rows to score."])
    # Quotes reveal outer spaces, and keep a label's control codes from the terminal.
    labels = [row["label"] for row in summary["per_class"]]
    names = [text if text.isprintable() and text == text.strip() else repr(text) for text in labels]
    width = max(map(len, ["class", *names]))
    lines += ["", f"{'class':{width}}  precision  recall      F1  support"]
    lines += [
        f"{name:{width}}  {row['precision']:9.1%}  {row['recall']:6.1%}  {row['f1']:6.1%}"
        f"  {row['support']:7,}"
        for name, row in zip(names, summary["per_class"], strict=True)
    ]
    lines += ["", f"Accuracy  {summary['accuracy']:.2%}", f"Macro-F1  {summary['macro_f1']:.2%}"]
    if "levels" in summary:
        lines += [describe_levels(summary["levels"], summary["hierarchical_f1"])]
    if summary["refitted"]:
        lines += ["The saved model was then fitted again on every row, the test rows too."]
    return "\n".join(lines)


def _describe_links(summary: dict[str, Any]) -> list[str]:
    """Return a line for each links column and each node column."""
    lines = []
    for name, counts in summary.get("links_columns", {}).items():
        skipped = f"; {counts['unknown']:,} to unknown ids skipped" if counts["unknown"] else ""
        lines.append(f"Links     {counts['links']:,} in {name!r}{skipped}")
    for name, counts in summary.get("node_columns", {}).items():
        lines.append(f"Nodes     {counts['nodes']:,} in {name!r}, with {counts['edges']:,} edges")
    return lines


def describe_levels(levels: list[float], hierarchical_f1: float) -> str:
    lines = [f"Level {depth:<4}{score:.2%}" for depth, score in enumerate(levels, 1)]
    return "\n".join([*lines, f"Hierarchical F1  {hierarchical_f1:.2%}"])
