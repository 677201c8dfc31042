import gzip

import numpy as np
import pytest

from tg_textgraph import InputError
from tg_textgraph.encoders import load_encoder

GLOVE = 'the 1 0\nnull 0 2\n" 3 4\nThe 0 1\n. . . 5 5\n2 -1 0\ncafé 0.6 0.8\n'


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", GLOVE.encode()),
        ("word2vec.vec", ("7 2\n" + GLOVE.replace("\n", " \n")).encode()),
        ("windows.txt", GLOVE.replace("\n", "\r\n\r\n").encode("utf-8-sig")),
        ("tabs.txt.gz", gzip.compress(GLOVE.replace(" ", "\t").encode())),
    ],
)
def test_every_form_of_file_gives_the_same_vectors(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    found = load_encoder(tmp_path / name)(
        ["THE", "null", '"', "2", "Café!", "the the null", "zzyzx", ""]
    )
    expected = [[1, 0], [0, 1], [0.6, 0.8], [-1, 0], [0.6, 0.8], [0.5**0.5] * 2, [0, 0], [0, 0]]
    np.testing.assert_allclose(found, expected, atol=1e-6)
    assert found.dtype == np.float32


@pytest.mark.parametrize(
    "options", [{"pooling": "max"}, {"prefix": "query: "}, {"max_length": 8}, {"bfloat16": True}]
)
def test_a_models_options_are_refused_unless_a_saved_classifier_has_them(tmp_path, options):
    (path := tmp_path / "glove.txt").write_text(GLOVE)
    with pytest.raises(InputError, match="no effect on a file of word vectors"):
        load_encoder(path, **options)
    saved = load_encoder(path, cache=False).state_dict()
    assert load_encoder(path, saved=saved, **options).fingerprint == saved["fingerprint"]


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"words\nalone\n",
        b"a 1 2\nb 1\n",
        b"1 2\na \xff\xfe\x80\x3f",
        b"text,label\nred apple,fruit\n",
    ],
)
def test_another_kind_of_file_is_refused(tmp_path, content):
    (tmp_path / "vectors").write_bytes(content)
    with pytest.raises(InputError, match="a word and its numbers"):
        load_encoder(tmp_path / "vectors")
