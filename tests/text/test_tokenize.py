import pytest
from hypothesis import given
from hypothesis import strategies as st

from tg_textgraph import InputError
from tg_textgraph.text import english_stop_words
from tg_textgraph.text.tokenize import Analyzer, paper_tokens, treebank_tokens, unicode_tokens
from tg_textgraph.text.vocabulary import Tokens


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("It's 3 o'clock_now!", "it s 3 o clock now"),
        ("Größe CAFE\u0301 Sil\u00adbe", "größe café silbe"),
        ("Привет, мир", "привет мир"),
        ("안녕하세요 세계", "안녕하세요 세계"),
        ("हिन्दी भाषा", "हिन्दी भाषा"),
        ("用GPU训练。好", "用 gpu 训 训练 练 好"),
        ("ｆｕｌｌ\u00a0width 😀", "full width 😀"),
    ],
)
def test_the_default_keeps_the_letters_of_every_script(text, tokens):
    assert unicode_tokens(text) == tokens.split()


@given(st.text(st.characters(max_codepoint=127)))
def test_the_ascii_shortcut_agrees_with_the_general_rule(text):
    assert [*unicode_tokens(text), "é"] == unicode_tokens(f"{text} é")


def test_the_papers_cleaning():
    expected = "he 's ( not ) here , is n't he ? caf `x`"
    assert paper_tokens("He's (not) here, isn't he? Café. `x`") == expected.split()


def test_the_stop_list_is_the_papers():
    assert len(english_stop_words()) == 179
    assert "the" in english_stop_words()
    assert "system" not in english_stop_words()


def test_nltk_tokenizers_and_stemmers_work_without_downloads():
    nltk = pytest.importorskip("nltk")
    assert treebank_tokens("It won't. Go on.") == ["it", "wo", "n't", ".", "go", "on", "."]
    analyzer = Analyzer(nltk.RegexpTokenizer(r"\w+"), "english", "porter")
    tokens = Tokens.from_documents(["The runs, running", "ponies"], analyzer)
    assert (tokens.words, tokens.ids.tolist()) == (["run", "poni"], [0, 0, 1])
    assert Analyzer(stemmer=nltk.SnowballStemmer("german")).word("katzen") == "katz"


@pytest.mark.parametrize("tokenizer", [str.lower, lambda text: [1, 2], lambda text: None])
def test_a_tokenizer_must_return_a_list_of_strings(tokenizer):
    with pytest.raises(InputError, match="strings"):
        Tokens.from_documents(["some text"], Analyzer(tokenizer))


def test_stop_words_that_cannot_work_are_reported():
    with pytest.warns(UserWarning, match="'e-mail'"):
        Analyzer(stop_words=["the", "e-mail"])
    with pytest.raises(InputError, match="list or a set"):
        Analyzer(stop_words=iter(["the"]))


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("C++ or C#, not C", ["c++", "or", "c#", "not", "c"]),
        ("İstanbul istanbul", ["istanbul", "istanbul"]),
        ("I ❤️ it ❤", ["i", "❤", "it", "❤"]),
        ("ශ්\u200dරී ලංකා", ["ශ්\u200dරී", "ලංකා"]),
    ],
)
def test_symbols_dotted_letters_and_joiners(text, tokens):
    assert unicode_tokens(text) == tokens
