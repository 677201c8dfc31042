import json

import numpy as np
import pandas as pd
import pytest

from tg_textgraph import InputError
from tg_textgraph.graph.links import LinkGraph
from tg_textgraph.text import Corpus, read_corpus, stream_corpus

TEXTS = ["red apple", "green apple", "fast car", "old car"]


def graph_of(corpus):
    return LinkGraph.fit(corpus.as_links().checked()[0])


def pairs(matrix):
    return sorted(zip(*(ends.tolist() for ends in matrix.nonzero()), strict=True))


@pytest.mark.parametrize(
    "cell",
    [
        [12, 13],
        (12.0, "13"),
        {12, 13},
        np.array([12.0, np.nan, 13.0]),
        [{"id": 12, "title": "x"}, {"id": "13"}],
        *["12|13", "12; 13;", "12,13", "12, 13.0", "12 13", "12\n13", " 12\t13 ", "12|13|12"],
        *['["12", null, "13"]', "[12, 13]", "['12', '13']", "[12. 13.]", "['12' '13']"],
        *["{12,13}", "(12, 13)", 'c("12", "13")', "c(12, 13)", '[{"id": 12}, {"id": 13}]'],
    ],
    ids=repr,
)
def test_a_list_of_ids_is_read_in_any_usual_form(cell):
    corpus = Corpus(TEXTS, ids=[11, 12.0, "13 ", 14], links=[cell, None, 14.0, "nan"])
    assert pairs(graph_of(corpus).links["links"]) == [(0, 1), (0, 2), (2, 3)]


def test_an_id_may_hold_a_separator():
    ids = ["Lee 2020", "Ng, 2019", "10.1/a;2-b", "2020"]
    cells = ["Ng, 2019|2020", "Lee 2020", "Lee 2020, 2020", "10.1/a;2-b"]
    found = graph_of(Corpus(TEXTS, ids=ids, links=cells)).links["links"]
    assert pairs(found) == [(0, 1), (0, 3), (1, 0), (2, 0), (2, 3), (3, 2)]


@pytest.mark.parametrize(
    ("cells", "names"),
    [
        (["Lee, A.; Ng, B.", "lee,  A", "N/A", None], ["Lee, A.", "Ng, B."]),
        (["Lee, A., Ng, B.", "Ng, B.", "", ""], ["Lee, A.", "Ng, B."]),
        (["Lee, Ann", "Ng, Bo", "Lee, Bo", ""], ["Lee, Ann", "Ng, Bo", "Lee, Bo"]),
        (["Lee, Ann", "Ng, Bo", "Roy, Al, III", ""], ["Lee, Ann", "Ng, Bo", "Roy, Al, III"]),
        (["Lee, Ann", "Ng, Bo", "Roy, Al", "Lee"], ["Lee, Ann", "Ng, Bo", "Roy, Al", "Lee"]),
        (["Lee, Ann and Ng, Bo", "Ng, Bo", "", ""], ["Lee, Ann", "Ng, Bo"]),
        (
            ["Data and Knowledge", "Machine Learning", "", ""],
            ["Data and Knowledge", "Machine Learning"],
        ),
        (["ml, nlp", "NLP", "[]", "[db, ml]"], ["ml", "nlp", "db"]),
        ([2020, 2020.0, "2021", [{"name": "x|y"}]], ["2020", "2021", "x|y"]),
    ],
)
def test_names_are_split_by_the_separator_of_their_column(cells, names):
    assert graph_of(Corpus(TEXTS, nodes={"by": cells})).names["by"] == names


def test_unknown_ids_are_counted_and_skipped():
    corpus = Corpus(TEXTS, ids=["a", "b", "c", "d"], links={"cites": ["b x", "y", "c", "a"]})
    with pytest.warns(UserWarning, match="Skipped 2 of the 4 links in 'cites'.*'x', 'y'"):
        links, counts = corpus.as_links().checked()
    assert counts["links_columns"] == {"cites": {"links": 2, "unknown": 2}}
    assert pairs(LinkGraph.fit(links).links["cites"]) == [(0, 1), (3, 0)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"links": ["x", "y", "", ""]}, "No id in the links column 'links'.*'x', 'y'.*'0'"),
        ({"links": [None] * 4}, "names no other document"),
        ({"links": ["", "a", "", ""], "ids": list("abca")}, "several documents have: 'a'"),
        ({"links": [1, 2]}, "4 texts but 2 cells"),
        ({"links": [[[1]], [], [], []]}, "a list of ids"),
        ({"nodes": {"by": [""] * 4}}, "'by' is empty"),
        ({"edge_index": [[0, 1], [1, 4]]}, "from 0 to 3"),
        ({"edge_index": [[0, 1], [1, 2], [2, 3]]}, r"shape \[2, links\]"),
        ({"edge_index": [[0.5], [1]]}, "whole numbers"),
    ],
)
def test_links_that_cannot_be_used_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        graph_of(Corpus(TEXTS, **options))


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet", "xlsx"])
def test_every_table_gives_the_same_links(ending, tmp_path):
    table = pd.DataFrame({"Paper": [1, 2, 3, 4], "text": TEXTS, "Cites": [[2, 3], [], [4], []]})
    table["reply to"] = [None, 1, None, 3]
    table["topic"] = ["fruit", "fruit|green", "cars", None]
    path = tmp_path / f"papers.{ending}"
    options = {"orient": "records", "lines": True} if ending == "jsonl" else {"index": False}
    getattr(table, "to_" + {"jsonl": "json", "xlsx": "excel"}.get(ending, ending))(path, **options)
    corpus = read_corpus(
        path, id_column="paper", links_column=["cites", "reply to"], node_column="topic"
    )
    graph = graph_of(corpus)
    assert corpus.labels == [None] * 4
    assert pairs(graph.links["cites"]) == [(0, 1), (0, 2), (2, 3)]
    assert pairs(graph.links["reply to"]) == [(1, 0), (3, 2)]
    assert pairs(graph.nodes["topic"]) == [(0, 0), (1, 0), (1, 1), (2, 2)]


def test_a_named_column_must_be_there_unless_it_is_optional(tmp_path):
    (path := tmp_path / "a.csv").write_text("text,label\nred apple,fruit\n")
    with pytest.raises(InputError, match=r"No column 'cites'.*--links-column"):
        read_corpus(path, links_column="cites")
    with pytest.raises(InputError, match="label column cannot also be a node column"):
        read_corpus(path, label_column="label", node_column="label")
    [corpus] = stream_corpus(path, links_column="cites", id_column="key", optional=["cites", "key"])
    assert corpus.links == {}


@pytest.mark.parametrize("form", ["ids", "numbers", "edge_index"])
def test_new_documents_get_the_edges_that_they_would_have_in_the_graph(form):
    random = np.random.default_rng(0)
    cites = (random.random((30, 30)) < 0.15) & ~np.eye(30, dtype=bool)
    cells = ["; ".join(map(str, np.flatnonzero(row))) for row in cites]
    options = {
        "ids": {"ids": range(30), "links": cells},
        "numbers": {"links": cells},
        "edge_index": {"edge_index": np.array(cites.nonzero())},
    }[form]
    corpus = Corpus([f"text {row}" for row in range(30)], **options)
    old = random.permutation(30)[:20]
    state = LinkGraph.fit(corpus.as_links().resolved().select(old)).state_dict()
    graph = LinkGraph.from_state(state)
    joins = graph.join(corpus.as_links())
    assert (graph.links["links"].toarray() == cites[np.ix_(old, old)]).all()
    assert (joins.outgoing["links"].toarray() == cites[:, old]).all()
    assert (joins.incoming["links"].toarray() == cites[old].T).all()
    assert joins.same[old].tolist() == list(range(20))
    assert joins.unknown == 0


def test_a_numbered_row_of_another_corpus_is_another_document():
    graph = graph_of(Corpus(TEXTS, edge_index=[[1, 2], [0, 0]]))
    joins = graph.join(Corpus(["a pear", "a bus"], edge_index=[[0], [1]]).as_links())
    assert joins.incoming["links"].nnz == joins.outgoing["links"].nnz == 0
    assert pairs(graph.join(Corpus(["a bus"], links=["3, 9"]).as_links()).outgoing["links"]) == [
        (0, 3)
    ]


def test_a_name_of_one_document_is_hashed_and_still_joins_other_documents():
    by = ["Lee, Ann; Ng, Bo", "Ng, Bo", "", ""]
    state = graph_of(Corpus(TEXTS, ids=list("abcd"), nodes={"by": by})).state_dict()
    assert "lee" not in json.dumps(state, default=str).lower()
    new = Corpus(TEXTS[:3], ids=list("axy"), nodes={"by": [by[0], "LEE, Ann", "Kim, Bo"]})
    assert pairs(LinkGraph.from_state(state).join(new.as_links()).nodes["by"]) == [(0, 1), (1, 0)]
