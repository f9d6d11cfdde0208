"""Loading a transformer's files without executing or unpickling anything in them."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

lazy import torch
lazy import transformers

from qlsets.core.errors import InputFileError, QlsError, require_extra
from qlsets.encoders.hub import MODEL_DIRECTORY_HINT, ModelDirectory, build_load_error


@contextmanager
def _suppress_logging(logging: Any) -> Iterator[None]:
    verbosity, has_progress_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if has_progress_bars:
            logging.enable_progress_bar()


def _check_weights(directory: ModelDirectory, path: Path) -> None:
    """Require safetensors weights. Whatever its options, transformers loads a pickle named in JSON."""
    default_name = (
        "model.safetensors" if (path / "model.safetensors").is_file() else "model.safetensors.index.json"
    )
    weights_name = str(
        directory.read_settings(path / "config.json").get("transformers_weights") or default_name
    )
    files = [weights_name]
    if weights_name.endswith(".safetensors.index.json"):
        shards = directory.read_settings(path / weights_name).get("weight_map")
        files = list(map(str, shards.values())) if isinstance(shards, dict) else files
    if (path / "adapter_config.json").exists():
        files.append("adapter_model.safetensors")
    if not all(file.endswith(".safetensors") and (path / file).is_file() for file in files):
        command = f'transformers.AutoModel.from_pretrained("{directory.name}").save_pretrained("copy")'
        raise InputFileError(
            f"{directory.name} has no safetensors weights; qlsets opens no others, since a .bin is a pickle",
            f"if you trust it, convert it in Python, with DISABLE_SAFETENSORS_CONVERSION=1 set: {command}; "
            'do the same with AutoTokenizer, and load "hf:./copy"',
        )


def open_pretrained(directory: ModelDirectory, path: Path) -> tuple[Any, Any, set[str]]:
    """Return the tokenizer, the torch module, and the names of the weights that the files lack."""
    if not (settings := directory.read_settings(path / "config.json")):
        raise InputFileError(f"{directory.name} has no config.json", MODEL_DIRECTORY_HINT)
    _check_weights(directory, path)
    require_extra("torch", "hf")
    require_extra("transformers", "hf")
    if "auto_map" in settings and str(settings.get("model_type")) not in transformers.CONFIG_MAPPING:
        raise QlsError(f"{directory.name} requires custom code, which qlsets never runs")
    safe_options: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
    try:
        with _suppress_logging(transformers.logging):
            config = transformers.AutoConfig.from_pretrained(path, **safe_options)
            # For a model with a decoder, such as T5, this class builds the encoder alone.
            has_class = type(config) in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING
            model_class = transformers.AutoModelForTextEncoding if has_class else transformers.AutoModel
            load_network = partial(
                model_class.from_pretrained,
                path,
                use_safetensors=True,
                dtype=torch.float32,
                output_loading_info=True,
                **safe_options,
            )
            # Otherwise the model's configuration could name an attention kernel to download and run.
            try:
                network, loading_info = load_network(attn_implementation="sdpa")
            except ValueError:  # Some architectures, such as MPNet, support only eager attention.
                network, loading_info = load_network(attn_implementation="eager")
            tokenizer = transformers.AutoTokenizer.from_pretrained(path, **safe_options)
            if network.config.is_encoder_decoder:
                network = network.get_encoder()
    except Exception as error:  # The underlying libraries raise errors with no common type.
        raise build_load_error(directory.name, error) from error
    # transformers substitutes random weights or an empty tokenizer. Only the pooler is unused here.
    if missing_keys := sorted(key for key in loading_info["missing_keys"] if "pooler" not in key):
        raise InputFileError(f"{directory.name} lacks some of its weights, such as {missing_keys[0]}")
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputFileError(f"{directory.name} has no tokenizer files")
    return tokenizer, network.eval(), set(loading_info["missing_keys"])
