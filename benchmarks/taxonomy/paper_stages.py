"""How many of the seed topics' true descendants are left after each stage of the paper preset."""

import numpy as np

from benchmarks import gold as golds
from benchmarks import records
from benchmarks.taxonomy import domains, tasks
from tg_textgraph.encoders.cache import cache_folder
from tg_textgraph.ops.device import choose_device, seeded
from tg_textgraph.taxonomy import CoRel, corel
from tg_textgraph.taxonomy.draft import Draft
from tg_textgraph.taxonomy.io.seeds import read_seeds
from tg_textgraph.taxonomy.mining import Miner
from tg_textgraph.taxonomy.paper import procedure
from tg_textgraph.taxonomy.paper.votes import PARENT


def main() -> None:
    parser = domains.parser(__doc__)
    parser.add_argument("--domains", nargs="+", default=["medline", "ai-papers"])
    arguments = parser.parse_args()
    for domain in arguments.domains:
        seeds, gold = (
            read_seeds(arguments.data / f"{domain}.seed.txt"),
            golds.load(domain, arguments.data),
        )
        texts, device = domains.corpus(domain, arguments.data).texts, choose_device()
        index = Miner()(texts, seeds.names, None, 0, cache_folder(True)).index
        draft, known = Draft(index, seeds, [], []), tasks.known_terms(index, gold)
        with seeded(0, device):
            voting = CoRel(preset="paper")._voting(draft, device, cache_folder(True))
        topics = draft.taxonomy.level(1)
        true = {
            (draft.term(topic), term)
            for topic in topics
            for name, term in known.items()
            if draft.free[term] and gold.term(topic.name) in gold.ancestors(name)
        }
        meet = sorted(pair for pair in true if index.cooccurrences(*pair, 1))
        votes = voting.votes(meet)
        passing = {meet[i] for i in np.flatnonzero(votes[:, PARENT] > procedure._THRESHOLD)}
        read = set(voting.pairs(draft.terms(topics), procedure._PAIRS_PER_STEP))
        found = list(voting.subtopics(topics, corel._GROWN_WIDTHS[1], True))
        counts = {
            "mined": len(true),
            "share_a_sentence": len(meet),
            "confident": int(votes.any(axis=1).sum()),
            "pass_the_vote": len(passing),
            "within_the_budget": len(passing & read),
            "in_a_cluster": len(true & {(draft.term(p), t) for p, ts, _ in found for t in ts}),
            "name_a_node": len(true & {(draft.term(p), ts[0]) for p, ts, _ in found}),
            "nodes": len(found),
        }
        records.record(arguments.results / "paper_stages.jsonl", domain=domain, seed=0, **counts)


if __name__ == "__main__":
    main()
