"""A synthetic corpus with a known taxonomy, and a tiny real BERT that can read it."""

import random
import string

import torch
from transformers import BertConfig, BertModel, BertTokenizer

KINDS = {
    "animal": ["horse", "sheep", "goat", "donkey", "rabbit", "camel", "buffalo", "llama"],
    "fruit": ["apple", "pear", "plum", "cherry", "mango", "lemon", "peach", "melon"],
    "tool": ["hammer", "chisel", "wrench", "shovel", "drill", "rake", "mallet", "trowel"],
    "vehicle": ["truck", "tractor", "wagon", "bicycle", "scooter", "sledge", "barge", "van"],
}
PLACES = {
    "animal": ["stable", "meadow", "paddock", "barn", "pasture"],
    "fruit": ["orchard", "basket", "kitchen", "pantry", "garden"],
    "tool": ["workshop", "shed", "bench", "forge", "cellar"],
    "vehicle": ["garage", "road", "bridge", "depot", "harbour"],
}
BREEDS = ["shire horse", "arabian horse", "mountain goat", "crab apple", "claw hammer"]
SEEDS = {"animal": ["horse", "sheep"], "fruit": ["apple", "pear"], "tool": ["hammer", "chisel"]}

_OTHER_NOUNS = [f"{a}{b}{c}ork" for a in "bdfgklmnpt" for b in "aeiou" for c in "lmnz"]
_SENTENCES = [
    "We saw the {a} in the {place}.",
    "A {a} was near the {b} at the {place}.",
    "They traded in {kind} such as {a}, {b} and {c}.",
    "The {a} is a {kind} for the {place}.",
    "The price of the {a} was high in the {place}.",
    "Farmers pay for goods such as {kind}, {other} or {third}.",
]


def documents(count=400):
    """Every second document is about other things, as most of a real corpus is."""
    draw, texts = random.Random(0), []
    for row in range(count):
        kind = list(KINDS)[row % len(KINDS)]
        members = KINDS[kind] + [name for name in BREEDS if name.split()[1] in KINDS[kind]]
        sentences = []
        for sentence in draw.choices(_SENTENCES, [3, 3, 2, 2, 3, 1], k=6):
            a, b, c = draw.sample(members, 3)
            other, third = draw.sample([name for name in KINDS if name != kind], 2)
            names = {"a": a, "b": b, "c": c, "kind": kind, "other": other, "third": third}
            sentences.append(sentence.format(place=draw.choice(PLACES[kind]), **names))
        texts.append(" ".join(sentences))
        others = draw.choices(_OTHER_NOUNS[row % 10 :: 10], k=16)
        texts.append(" ".join(map("Some of the {} is on a {}.".format, others[:8], others[8:])))
    return texts


def save_tiny_bert(folder):
    words = sorted({word.strip(".,").lower() for text in documents() for word in text.split()})
    letters = [prefix + letter for prefix in ("", "##") for letter in string.ascii_lowercase]
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    tokens = dict.fromkeys([*special, *string.punctuation, *letters, *words])
    BertTokenizer(vocab={token: i for i, token in enumerate(tokens)}).save_pretrained(folder)
    config = BertConfig(
        vocab_size=len(tokens), hidden_size=32, num_hidden_layers=1,
        num_attention_heads=2, intermediate_size=32, max_position_embeddings=64,
    )  # fmt: skip
    torch.manual_seed(0)
    model = BertModel(config)
    # In place of pretraining, related words are moved in a common direction.
    for family in [["goods", *KINDS], *([kind, *names] for kind, names in KINDS.items())]:
        rows = [list(tokens).index(word) for word in family]
        model.embeddings.word_embeddings.weight.data[rows] += 0.02 * torch.randn(32)
    model.half().save_pretrained(folder)
    return str(folder)
