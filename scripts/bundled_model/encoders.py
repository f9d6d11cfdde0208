"""Runs pretrained encoders from the Hugging Face hub, with a cache entry for each text."""

import sys
from collections.abc import Iterator
from functools import partial
from itertools import batched, groupby
from pathlib import Path

import numpy as np
lazy import torch
lazy from model2vec import StaticModel
lazy from transformers import AutoModel, AutoTokenizer

WORD_ENCODER = "sentence-transformers/all-mpnet-base-v2"
GLOSS_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
STATIC_ENCODER = "minishlab/potion-base-32M"
MAX_TOKENS, BATCH_TOKENS, SHARD_SIZE = 32, 768, 5000


def apply_linear(layer: torch.nn.Linear, inputs: torch.Tensor) -> torch.Tensor:
    """Replace `layer.forward`: on AMD processors numpy's OpenBLAS is 1.5 times as fast as torch's MKL."""
    product = inputs.reshape(-1, layer.in_features).numpy() @ layer.weight.detach().numpy().T
    return torch.from_numpy(product).add_(layer.bias).view(*inputs.shape[:-1], -1)


def run_transformer(name: str, texts: list[str]) -> Iterator[tuple[list[str], np.ndarray]]:
    """Yield shards of texts with their mean-pooled vectors. A batch has one length, so it has no padding."""
    model = AutoModel.from_pretrained(name).eval()
    tokenizer = AutoTokenizer.from_pretrained(name)
    for layer in model.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.forward = partial(apply_linear, layer)
    for shard in batched(texts, SHARD_SIZE, strict=False):
        token_ids = tokenizer(list(shard), truncation=True, max_length=MAX_TOKENS).input_ids
        items = sorted(zip(shard, token_ids, strict=True), key=lambda item: len(item[1]))
        vectors = []
        for length, group in groupby((ids for _, ids in items), key=len):
            for batch in batched(group, BATCH_TOKENS // length, strict=False):
                with torch.inference_mode():
                    vectors.append(model(torch.tensor(batch)).last_hidden_state.mean(dim=1).numpy())
        yield [text for text, _ in items], np.concatenate(vectors)


def encode_texts(name: str, texts: list[str], work_directory: Path) -> np.ndarray:
    """Return a vector for each text from the transformer `name`, which runs only on uncached texts."""
    directory = work_directory / name.replace("/", "--")
    directory.mkdir(exist_ok=True)
    cache: dict[str, np.ndarray] = {}
    for path in directory.glob("*.npz"):
        with np.load(path) as shard:
            cache.update(zip(shard["texts"].tolist(), shard["vectors"], strict=True))
    if missing := [text for text in dict.fromkeys(texts) if text not in cache]:
        for shard_texts, vectors in run_transformer(name, missing):
            vectors = vectors.astype(np.float16)
            temporary = directory / "shard.partial"
            with temporary.open("wb") as file:
                np.savez(file, texts=shard_texts, vectors=vectors)
            temporary.rename(directory / f"{len(cache)}.npz")
            cache.update(zip(shard_texts, vectors, strict=True))
            print(f"{name}: {len(cache):,} texts cached", file=sys.stderr)
    return np.array([cache[text] for text in texts], np.float32)


def encode_static(texts: list[str]) -> np.ndarray:
    """Return the mean token vector of each text. It is not normalised: uninformative tokens are short."""
    model = StaticModel.from_pretrained(STATIC_ENCODER, normalize=False, force_download=False)
    return np.asarray(model.encode(texts, use_multiprocessing=False), np.float32)
