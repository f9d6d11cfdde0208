"""The directory of an `hf:` model, and the settings and tensors in it.

Other modules read only that directory. Given a hub name, transformers would ask the hub to convert a model
without safetensors, which opens a pull request on its owner's repository.
"""

import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
lazy import huggingface_hub
lazy import safetensors
lazy from huggingface_hub.utils.tqdm import (
    are_progress_bars_disabled,
    disable_progress_bars,
    enable_progress_bars,
)

from qlsets.core.errors import InputFileError, QlsError, require_extra
from qlsets.core.progress import Progress, report_progress
from qlsets.text.splitters import create_legacy_splitter

type TokenIds = tuple[int, ...]
MODEL_DIRECTORY_HINT = (
    "after hf: give a hub name, or a directory with config.json, a tokenizer and safetensors weights"
)
# Settings, tokenizers and safetensors: no executable format.
_ALLOW_PATTERNS = [
    "*.json",
    "*.txt",
    "*.model",
    "*.spm",
    "*.codes",
    "model*.safetensors",
    "[0-9]*/model.safetensors",
]
_IGNORE_PATTERNS = ["onnx/*", "openvino/*", "coreml/*", "*eval*/*", "*checkpoint*/*"]


def build_load_error(name: str, error: Exception) -> QlsError:
    reason = str(error).strip().partition("\n")[0]
    return InputFileError(f"cannot load {name}: {reason}", MODEL_DIRECTORY_HINT)


@dataclass(frozen=True, slots=True)
class ModelDirectory:
    """A model's local files. `name` is the text after `hf:`."""

    name: str
    path: Path
    is_local: bool

    @staticmethod
    def from_name(name: str) -> ModelDirectory:
        """Return the local directory `name`, or else the hub model `name`, downloading it if necessary."""
        if os.path.isdir(local_path := os.path.expanduser(name)):  # noqa: PTH111, PTH112 (pathlib's can raise)
            return ModelDirectory(name, Path(local_path).resolve(), True)
        if name.startswith((".", "/", "~")):
            raise InputFileError(f"no such directory: {name}")
        require_extra("huggingface_hub", "static")
        were_bars_disabled = are_progress_bars_disabled()
        report_progress(Progress(f"fetching {name}", 0, None))
        try:
            if not were_bars_disabled:
                disable_progress_bars()
            path = huggingface_hub.snapshot_download(
                name, allow_patterns=_ALLOW_PATTERNS, ignore_patterns=_IGNORE_PATTERNS
            )
        except Exception as error:  # The client's errors have no common type.
            raise build_load_error(name, error) from error
        finally:
            if not were_bars_disabled:
                enable_progress_bars()
            report_progress(Progress(f"fetching {name}", 1, 1))
        return ModelDirectory(name, Path(path), False)

    def read_settings(self, file: Path | str, json_type: type = dict) -> Any:
        """Return the content of the JSON `file`, or an empty `json_type` if it does not exist."""
        try:
            settings = json.loads((self.path / file).read_bytes())
        except FileNotFoundError, NotADirectoryError:
            return json_type()
        except (OSError, ValueError) as error:
            raise InputFileError(f"cannot read {Path(file).name} of {self.name}: {error}") from error
        if not isinstance(settings, json_type):
            raise InputFileError(
                f"{Path(file).name} of {self.name} does not hold a model's settings", MODEL_DIRECTORY_HINT
            )
        return settings

    def read_modules(self) -> list[tuple[str, Path]]:
        """The class name and directory of each sentence-transformers module, in order.

        A class from another package keeps its qualified name, so that it matches no built-in module.
        """
        modules = []
        for entry in self.read_settings("modules.json", list):
            if not isinstance(entry, dict):
                raise InputFileError(f"modules.json of {self.name} must list objects, not {entry!r:.60}")
            name = str(entry.get("type"))
            if name.startswith("sentence_transformers."):
                name = name.rpartition(".")[2]
            modules.append((name, self.path / str(entry.get("path", ""))))
        return modules

    def find_static_directory(self) -> Path | None:
        """Return the directory of a static token model's tokenizer and weights, or None for other models."""
        if self.read_settings("config.json").get("model_type") == "model2vec":
            return self.path
        return dict(self.read_modules()).get("StaticEmbedding")


def read_tensors(model_directory: ModelDirectory, directory: Path) -> dict[str, Any]:
    """The arrays in `directory`/model.safetensors. numpy has no bfloat16, so that becomes float32."""
    require_extra("safetensors", "static")
    path = directory / "model.safetensors"
    try:
        with safetensors.safe_open(path, "np") as file:
            dtypes = {key: file.get_slice(key).get_dtype() for key in file.offset_keys()}
            tensors = {key: file.get_tensor(key) for key, dtype in dtypes.items() if dtype != "BF16"}
        if len(tensors) < len(dtypes):
            for key, tensor in safetensors.deserialize(path.read_bytes()):  # type: ignore[no-untyped-call]
                if key not in tensors:
                    # A bfloat16 is the upper 16 bits of a float32.
                    bits = np.left_shift(np.frombuffer(tensor["data"], "<u2"), 16, dtype=np.uint32)
                    tensors[key] = bits.view(np.float32).reshape(tensor["shape"])
    except Exception as error:  # safetensors raises bare `Exception`s.
        raise build_load_error(model_directory.name, error) from error
    return tensors


def select_single_token_words(
    name: str, spellings: dict[int, str], split_words: Callable[[list[str]], Sequence[TokenIds]]
) -> dict[int, str]:
    """Return, by id, the `spellings` that are words and that `split_words` encodes as that single token.

    Tokenizers list their alphabet first and the rest roughly by frequency, so only non-ASCII letters are
    moved to the end.
    """
    split_text = create_legacy_splitter("words")
    words = [(token_id, word) for token_id, word in spellings.items() if split_text(word) == [word.lower()]]
    words.sort(key=lambda item: (len(item[1]) == 1 and not item[1].isascii(), item[0]))
    encodings = split_words([word for _, word in words])
    pairs = zip(words, encodings, strict=True)
    verified_words = {token_id: word for (token_id, word), ids in pairs if ids == (token_id,)}
    if not verified_words:
        raise QlsError(f"{name} has no single-token words in its vocabulary")
    return verified_words


def prepend_spaces(words: Sequence[str]) -> list[str]:
    """Prepend the space that marks a word start in byte-level tokenizers. Other tokenizers ignore it."""
    return [f" {word.strip()}" if word.strip() else "" for word in words]


def strip_surrogates(texts: Sequence[str]) -> list[str]:
    """Remove lone surrogates, which represent undecodable bytes and which tokenizers reject."""
    return [text.encode(errors="ignore").decode() for text in texts]
