"""Finding the words in scripts that put no space between them, such as Chinese."""

import regex

from tg_textgraph.text.tokenize import UNSPACED

_RUN = regex.compile(f"{UNSPACED}+", regex.V1)
_MOST_WORDS = 20_000
_FEWEST_USES = 3
# The most characters in a word. Thai and its neighbours spell with letters, so they need more.
_LONGEST_OF_SYLLABLES = 4
_LONGEST_OF_LETTERS = 10
_HAN = regex.compile(r"\p{Han}")


def with_spaces(texts: list[str]) -> list[str]:
    """Return the texts with spaces around the words of such scripts. Other scripts stay as given.

    The words are those that byte-pair encoding learns from the texts, so no dictionary is needed.
    """
    from tokenizers import Tokenizer, models, trainers

    runs = [run for text in texts for run in _RUN.findall(text)]
    if not runs:
        return texts
    has_han = 2 * sum(bool(_HAN.search(run)) for run in runs) > len(runs)
    trainer = trainers.BpeTrainer(
        vocab_size=_MOST_WORDS,
        min_frequency=_FEWEST_USES,
        max_token_length=_LONGEST_OF_SYLLABLES if has_han else _LONGEST_OF_LETTERS,
        show_progress=False,
    )
    tokenizer = Tokenizer(models.BPE())
    tokenizer.train_from_iterator(runs, trainer)

    def spaced(run: regex.Match[str]) -> str:
        return f" {' '.join(tokenizer.encode(run[0]).tokens)} "

    return [_RUN.sub(spaced, text) for text in texts]


def without_spaces(term: str) -> str:
    """Return a term without the spaces that stand between two words of such scripts."""
    return regex.sub(f"(?<={UNSPACED}) (?={UNSPACED})", "", term, flags=regex.V1)
