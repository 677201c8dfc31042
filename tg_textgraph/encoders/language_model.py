"""A causal language model that scores how well short continuations follow their prompts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from tg_textgraph._errors import InputError
from tg_textgraph.encoders.pretrained import Encoded, PretrainedModel

SMOLLM = "HuggingFaceTB/SmolLM2-135M"

# Attention costs the square of a trie's size, and a small trie leaves the processor idle.
_TOKENS_AT_ONCE = 384


@dataclass
class Trie:
    """The distinct prefixes of some token sequences. Each node is the last token of one prefix."""

    tokens: list[int] = field(default_factory=list)
    #: For each node, the nodes from the start of its sequence up to itself.
    paths: list[list[int]] = field(default_factory=list)
    _nodes: dict[tuple[int, int], int] = field(default_factory=dict)

    def add(self, sequence: Sequence[int]) -> list[int]:
        """Add a sequence, and return the node of each of its tokens."""
        path: list[int] = []
        for token in sequence:
            key = (path[-1] if path else -1, token)
            if key not in self._nodes:
                self._nodes[key] = len(self.tokens)
                self.tokens.append(token)
                self.paths.append([*path, self._nodes[key]])
            path.append(self._nodes[key])
        return path


class LanguageModel(PretrainedModel):
    """Gives the log probability of a name after a prompt, and of the comma that ends the name.

    Texts that begin alike share that work. A batch is packed into one trie, and each token attends
    to its own ancestors alone.

    Args:
        name: A causal language model on the Hugging Face hub, or a folder that holds one.
    """

    def __init__(self, name: str = SMOLLM) -> None:
        from transformers import AutoModelForCausalLM

        super().__init__(name, AutoModelForCausalLM)
        start = self.tokenizer.bos_token_id
        self._start = [] if start is None else [start]
        self.eval()
        self._check_packing()

    def tokenize(self, pairs: Sequence[tuple[str, str]]) -> list[Encoded]:
        """Return the tokens of each ``(prompt, name)``, with the spans of the name and a comma."""
        prompts = list(dict.fromkeys(prompt for prompt, _ in pairs))
        lengths = dict(zip(prompts, map(len, self._rows(prompts)), strict=True))
        rows = self._rows([f"{prompt} {name}," for prompt, name in pairs])
        encoded = []
        for (prompt, _), row in zip(pairs, rows, strict=True):
            ids = (*self._start, *row)
            comma = len(ids) - 1
            first = min(len(self._start) + lengths[prompt], comma)
            encoded.append(Encoded(ids, ((first, comma), (comma, len(ids)))))
        return encoded

    def batches(self, texts: Sequence[Encoded]) -> Iterator[list[Encoded]]:
        """Yield groups of texts that begin alike, and whose trie is of a bounded size."""
        batch: list[Encoded] = []
        trie = Trie()
        for text in sorted(texts):
            batch.append(text)
            trie.add(text.ids[:-1])
            if len(trie.tokens) >= _TOKENS_AT_ONCE:
                yield batch
                batch = []
                trie = Trie()
        if batch:
            yield batch

    def forward(self, batch: Sequence[Encoded]) -> Tensor:
        """Return the log probability of each span, as ``[texts, 2]``."""
        trie = Trie()
        # Each scored token has a node that predicts it, and a place in the flattened result.
        scored = []
        for row, text in enumerate(batch):
            path = trie.add(text.ids[:-1])
            for column, span in enumerate(text.spans):
                scored += [(path[i - 1], text.ids[i], 2 * row + column) for i in range(*span)]
        nodes, tokens, places = torch.tensor(scored, device=self.model.device).unbind(1)
        logits = self._logits(trie)
        chances = logits[nodes, tokens] - logits.logsumexp(1)[nodes]
        return chances.new_zeros(2 * len(batch)).index_add(0, places, chances).view(-1, 2)

    def _logits(self, trie: Trie) -> Tensor:
        """Return the logits of the token that follows each node."""
        size = len(trie.tokens)
        mask = torch.full((size, size), torch.finfo(torch.float32).min)
        for node, path in enumerate(trie.paths):
            mask[node, path] = 0
        positions = [len(path) - 1 for path in trie.paths]
        device = self.model.device
        output = self.model(
            input_ids=torch.tensor([trie.tokens], device=device),
            position_ids=torch.tensor([positions], device=device),
            attention_mask=mask[None, None].to(device),
            use_cache=False,
        )
        return output.logits[0].float()

    @torch.no_grad()
    def _check_packing(self) -> None:
        """Refuse a model that reads a packed trie differently from a plain text."""
        texts = self.tokenize([("fruit:", "green apple"), ("tools:", "hammer")])
        trie = Trie()
        path = [trie.add(text.ids) for text in texts][-1]
        plain = self.model(input_ids=torch.tensor([texts[-1].ids]), use_cache=False).logits[0]
        refusal = InputError(
            f"{self.name} cannot score lists of terms. That takes a causal language model which "
            "accepts an attention mask and positions, as Llama, Qwen and GPT-2 do."
        )
        try:
            packed = self._logits(trie)[path]
        except (TypeError, ValueError, RuntimeError) as error:
            raise refusal from error
        other_end = torch.tensor([[*texts[-1].ids[:-1], texts[-1].ids[-2]]])
        changed = self.model(input_ids=other_end, use_cache=False).logits[0]
        is_causal = torch.allclose(changed[:-1], plain[:-1], atol=1e-5, rtol=1e-4)
        if not is_causal or not torch.allclose(packed, plain, atol=1e-2):
            raise refusal
