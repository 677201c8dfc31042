"""Checks of the options that both kinds of graph take."""

from typing import Any

from tg_textgraph._errors import InputError, check_integer, check_seed

MAX_WINDOW = 1000
MAX_TOPICS = 1000


def check_word_options(options: Any) -> None:
    check_seed(options.seed)
    check_integer("window", options.window, 2, MAX_WINDOW)
    if options.topics != "auto":
        check_integer('topics, unless it is "auto",', options.topics, 0, MAX_TOPICS)
    check_limits(options, "min_count", "max_words", "top_k")
    if not 0 < options.max_df <= 1:
        raise InputError(f"max_df must be a share above 0 and up to 1, not {options.max_df!r}.")
    if not options.min_pmi >= 0:
        raise InputError(f"min_pmi must be 0 or more, not {options.min_pmi!r}.")


def check_limits(options: Any, *names: str) -> None:
    for name in names:
        if getattr(options, name) is not None:
            check_integer(name, getattr(options, name), 1)
