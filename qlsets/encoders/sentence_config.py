"""The modules and settings of a sentence-transformers model. Each is either applied or refused by name."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
lazy from scipy import special

from qlsets.core.arrays import Floats, normalize_rows
from qlsets.core.errors import InputFileError, QlsError
from qlsets.encoders.hub import ModelDirectory, build_load_error, read_tensors

# Each function pools the token vectors from index `start` on; `start` is nonzero if the prompt is excluded.
POOLINGS: dict[str, Callable[[Floats, int], Floats]] = {
    "mean": lambda tokens, start: tokens[start:].mean(axis=0),
    "cls": lambda tokens, start: tokens[start],
    "lasttoken": lambda tokens, start: tokens[-1],
    "max": lambda tokens, start: tokens[start:].max(axis=0),
    "weightedmean": lambda tokens, start: np.average(
        tokens[start:], 0, np.arange(start + 1, len(tokens) + 1, dtype=np.float32)
    ),
}
_ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {
    "Identity": lambda values: values,
    "Tanh": np.tanh,
    "ReLU": lambda values: np.maximum(values, 0),
    "Sigmoid": lambda values: special.expit(values),
    "GELU": lambda values: values * special.ndtr(values),
}
# Older configurations have a flag `pooling_mode_SUFFIX` for each mode.
_POOLING_FLAGS = {
    "cls_token": "cls",
    "max_tokens": "max",
    "mean_tokens": "mean",
    "weightedmean_tokens": "weightedmean",
}
# Settings that are supported only at these values.
_LAYER_DEFAULTS = {"module_input_name": "sentence_embedding", "module_output_name": "sentence_embedding"}
_TRANSFORMER_DEFAULTS = {
    "transformer_task": "feature-extraction",
    "module_output_name": "token_embeddings",
    "modality_config": {"text": {"method": "forward", "method_output_name": "last_hidden_state"}},
}
# These do not affect the result of `SentenceTransformer.encode`.
_IGNORED_TRANSFORMER_KEYS = ("unpad_inputs", "query_length", "document_length", "query_expansion", "backend")


@dataclass(frozen=True, slots=True)
class DenseLayer:
    """`activation(vectors @ weight.T + bias)`, plus `vectors @ residual.T` if `residual` is not None."""

    weight: Floats
    bias: Floats
    activation: str
    residual: Floats | None
    normalize_input: bool

    def transform_vectors(self, vectors: Floats) -> Floats:
        vectors = normalize_rows(vectors) if self.normalize_input else vectors
        outputs = _ACTIVATIONS[self.activation](vectors @ self.weight.T + self.bias)
        return outputs if self.residual is None else outputs + vectors @ self.residual.T

    def to_bytes(self) -> bytes:
        arrays = (array for array in (self.weight, self.bias, self.residual) if array is not None)
        header = repr((self.weight.shape, self.activation, self.normalize_input)).encode()
        return header + b"".join(array.tobytes() for array in arrays)


class SentenceConfig:
    """The steps before and after the encoder of the model in `model_directory`. A plain model has none.

    `pooling` is a key of `POOLINGS`, or None without a Pooling module. A final Normalize module changes no
    cosine and is skipped. Raises `QlsError` for a module or setting that is not supported.
    """

    def __init__(self, model_directory: ModelDirectory) -> None:
        self._model_directory = model_directory
        self.encoder_directory = model_directory.path
        self.pooling: str | None = None
        self.include_prompt = True
        self.layers: list[DenseLayer] = []
        self._read_modules()

        settings = model_directory.read_settings("config_sentence_transformers.json")
        if (model_type := settings.get("model_type", "SentenceTransformer")) != "SentenceTransformer":
            raise self.make_error(f"model_type={model_type!r}")
        prompts, prompt_name = settings.get("prompts"), settings.get("default_prompt_name")
        prompt = ""
        if prompt_name is not None:
            # The library always defines these two prompts.
            defined_prompts = {"query": "", "document": ""} | (prompts if isinstance(prompts, dict) else {})
            prompt = defined_prompts.get(str(prompt_name), False)
            if not isinstance(prompt, str | None):
                raise QlsError(
                    f"{model_directory.name} has default_prompt_name={prompt_name!r}, but no such prompt"
                )
        self.prompt: str = prompt or ""
        self.truncate_dim: int | None = settings.get("truncate_dim")
        if self.truncate_dim is not None and (type(self.truncate_dim) is not int or self.truncate_dim < 1):
            cause = f"must be a positive integer, not {self.truncate_dim!r}"
            raise QlsError(f"truncate_dim of {model_directory.name} {cause}")

    def make_error(self, feature: str) -> QlsError:
        return QlsError(
            f"{self._model_directory.name} declares {feature}, which qlsets does not apply",
            "encode your words with sentence-transformers, and pass them to qlsets.Embedding(words, matrix)",
        )

    def _check_settings(
        self,
        module: str,
        settings: dict[str, Any],
        supported_keys: Collection[str],
        defaults: Mapping[str, Any],
    ) -> None:
        """Reject a nonempty setting outside `supported_keys` that differs from its value in `defaults`."""
        for key, value in settings.items():
            if key not in supported_keys and value not in (None, {}, defaults.get(key)):
                raise self.make_error(f"the {module} setting {key}={value!r:.200}")

    def _read_modules(self) -> None:
        modules = self._model_directory.read_modules()
        names = [name for name, _ in modules]
        encoder_names = (
            ["StaticEmbedding"] if names[:1] == ["StaticEmbedding"] else ["Transformer", "Pooling"]
        )
        for index, name in enumerate(names):
            if name not in (encoder_names[index : index + 1] or ["Dense", "Normalize"]):
                raise self.make_error(f"the module {name} at index {index} of modules.json")
        if modules:
            self.encoder_directory = modules[0][1]
        for index, (name, directory) in enumerate(modules):
            if name == "Dense":
                self.layers.append(self._read_dense(directory, names[index - 1] == "Normalize"))
            elif name == "Normalize" and directory != self.encoder_directory:
                self._check_settings(
                    name, self._model_directory.read_settings(directory / "config.json"), (), _LAYER_DEFAULTS
                )
        if "Pooling" in names:
            self._read_pooling(modules[1][1])

    def _read_pooling(self, directory: Path) -> None:
        settings = self._model_directory.read_settings(directory / "config.json")
        flags = {
            key: key.removeprefix("pooling_mode_") for key in settings if key.startswith("pooling_mode_")
        }
        supported_keys = ("embedding_dimension", "word_embedding_dimension", "pooling_mode", "include_prompt")
        self._check_settings("Pooling", settings, (*supported_keys, *flags), {})
        flagged_modes = [_POOLING_FLAGS.get(suffix, suffix) for key, suffix in flags.items() if settings[key]]
        declared_mode = settings.get("pooling_mode") or flagged_modes or "mean"
        mode = (
            " and ".join(map(str, declared_mode)) if isinstance(declared_mode, list) else str(declared_mode)
        )
        # It differs from the mean only in scale, which matters only to a dense layer.
        if mode == "mean_sqrt_len_tokens" and not self.layers:
            mode = "mean"
        if mode not in POOLINGS:
            raise self.make_error(f"pooling by {mode}")
        self.pooling, self.include_prompt = mode, bool(settings.get("include_prompt", True))

    def _read_dense(self, directory: Path, normalize_input: bool) -> DenseLayer:
        name, settings = (
            self._model_directory.name,
            self._model_directory.read_settings(directory / "config.json"),
        )
        supported_keys = ("in_features", "out_features", "bias", "activation_function", "use_residual")
        self._check_settings("Dense", settings, supported_keys, _LAYER_DEFAULTS)
        class_path = str(settings.get("activation_function", "torch.nn.Tanh"))
        activation = class_path.rpartition(".")[2]
        if not class_path.startswith("torch.") or activation not in _ACTIVATIONS:
            raise self.make_error(f"the Dense setting activation_function={class_path!r}")
        if not (directory / "model.safetensors").is_file():
            raise InputFileError(
                f"the Dense module {directory.name} of {name} has no safetensors weights",
                f'if you trust it, convert it in Python: SentenceTransformer("{name}").save("copy"); '
                'then load "hf:./copy"',
            )
        tensors = read_tensors(self._model_directory, directory)

        def get_tensor(key: str, shape: tuple[object, ...]) -> Floats:
            if key not in tensors or tensors[key].shape != shape:
                raise build_load_error(
                    name, ValueError(f"{directory.name} has no tensor {key} of shape {shape}")
                )
            tensor: Floats = tensors[key].astype(np.float32, copy=False)
            return tensor

        weight = get_tensor("linear.weight", (settings.get("out_features"), settings.get("in_features")))
        output_dim, input_dim = weight.shape
        has_bias = settings.get("bias", True)
        bias = get_tensor("linear.bias", (output_dim,)) if has_bias else np.zeros(output_dim, np.float32)
        residual: Floats | None = None
        if settings.get("use_residual"):
            is_square = input_dim == output_dim
            residual = (
                np.eye(input_dim, dtype=np.float32)
                if is_square
                else get_tensor("residual.weight", weight.shape)
            )
        return DenseLayer(weight, bias, activation, residual, normalize_input)

    def read_transformer_settings(self) -> dict[str, Any]:
        """The Transformer module's settings, of which the caller applies max_seq_length and do_lower_case."""
        # Old releases named the file after the architecture, as in sentence_roberta_config.json.
        paths = sorted(self.encoder_directory.glob("sentence_*_config.json"))
        path = min(paths, key=lambda path: path.name != "sentence_bert_config.json", default=None)
        settings: dict[str, Any] = self._model_directory.read_settings(path) if path else {}
        supported_keys = ("max_seq_length", "do_lower_case", *_IGNORED_TRANSFORMER_KEYS)
        self._check_settings("Transformer", settings, supported_keys, _TRANSFORMER_DEFAULTS)
        return settings

    def project_vectors(self, vectors: Floats) -> Floats:
        """Apply the dense layers and `truncate_dim` along the last axis of `vectors`."""
        for layer in self.layers:
            if (input_dim := layer.weight.shape[1]) != vectors.shape[-1]:
                raise QlsError(
                    f"a Dense module of {self._model_directory.name} has in_features={input_dim}, "
                    f"but its input has {vectors.shape[-1]} dimensions"
                )
            vectors = layer.transform_vectors(vectors)
        return vectors[..., : self.truncate_dim]

    def project_tokens(self, tokens: Floats, pooled: Floats) -> Floats:
        """Project `tokens`, and translate them so that their mean is the projection of `pooled`."""
        projections = self.project_vectors(tokens)
        translated_tokens: Floats = projections + (self.project_vectors(pooled) - projections.mean(axis=0))
        return translated_tokens

    def get_origin(self) -> dict[str, Any]:
        """The settings in effect, for `Embedding.origin`."""
        origin = {"prompt": self.prompt, "dense_layers": len(self.layers), "truncate_dim": self.truncate_dim}
        return {key: value for key, value in origin.items() if value}

    def to_bytes(self) -> bytes:
        """The input to a model's digest: empty without a prompt, a dense layer or `truncate_dim`."""
        if not (origin := self.get_origin()):
            return b""
        return repr((origin, self.include_prompt)).encode() + b"".join(map(DenseLayer.to_bytes, self.layers))
