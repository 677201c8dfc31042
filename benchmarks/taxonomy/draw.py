"""Draws the seed tasks of every domain and relation anew. Refit the held-out weights afterwards."""

import json

from benchmarks.taxonomy import domains, relations, tasks


def main() -> None:
    data = domains.parser(__doc__).parse_args().data
    drawn = {
        split: {d: tasks.draw(d, domains.mined(d, data).index, data, split) for d in tasks.DOMAINS}
        for split in ("test", "validation")
    }
    drawn["test"] |= {relation: relations.draw(relation, data) for relation in relations.CORPORA}
    tasks.DRAWN.write_text(json.dumps(drawn, ensure_ascii=False) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
