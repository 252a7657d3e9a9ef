"""Sentence embeddings on this machine, from a small ONNX model."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from featurechoice.data.disk import PathLike
from featurechoice.errors import InputError

MODEL = "Xenova/all-MiniLM-L6-v2"
FOLDER_VARIABLE = "FEATURECHOICE_EMBEDDER"
_FILES = ("tokenizer.json", "onnx/model.onnx")
_MAX_TOKENS = 256
_BATCH = 64


def embed(texts: Sequence[str], *, embedder: PathLike | None = None) -> np.ndarray:
    """One row of unit length per text, from its first 256 tokens.

    `embedder`, or else the variable FEATURECHOICE_EMBEDDER, names a folder with `tokenizer.json` and
    `model.onnx` or `onnx/model.onnx`. Without either, MiniLM (90 MB) is downloaded once from Hugging Face.
    """
    folder = embedder or os.environ.get(FOLDER_VARIABLE)
    tokenizer, session = _load(*(_in_folder(Path(folder)) if folder else _downloaded()))
    texts = list(texts)
    order = np.argsort([len(text) for text in texts], kind="stable")  # Little padding within a batch.
    parts = []
    for start in range(0, len(texts), _BATCH):
        encoded = tokenizer.encode_batch([texts[i] for i in order[start : start + _BATCH]])
        tokens, mask = np.array([e.ids for e in encoded]), np.array([e.attention_mask for e in encoded])
        inputs = {"input_ids": tokens, "attention_mask": mask, "token_type_ids": np.zeros_like(tokens)}
        states = session.run(None, {wanted.name: inputs[wanted.name] for wanted in session.get_inputs()})[0]
        parts.append(np.einsum("btd,bt->bd", states, mask.astype(states.dtype)))
    vectors = np.concatenate(parts)[np.argsort(order)] if parts else np.empty((0, 0), np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _in_folder(folder: Path) -> tuple[Path, Path]:
    tokenizer, nested = (folder / name for name in _FILES)
    model = nested if nested.exists() else folder / nested.name
    if not (tokenizer.exists() and model.exists()):
        raise InputError(f"The embedder folder {folder} needs tokenizer.json and model.onnx.")
    return tokenizer, model


def _downloaded() -> tuple[Path, Path]:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    def fetch(name: str) -> Path:
        cached = try_to_load_from_cache(MODEL, name)
        return Path(cached if isinstance(cached, str) else hf_hub_download(MODEL, name))

    try:
        return fetch(_FILES[0]), fetch(_FILES[1])
    except Exception as error:  # The client lets through the errors of whichever HTTP library it is built on.
        raise InputError(
            f"Cannot download the embedding model {MODEL} from Hugging Face ({type(error).__name__}). Set "
            f"{FOLDER_VARIABLE} to a folder with its {' and '.join(_FILES)}, or use --model or --codebook."
        ) from error


@cache
def _load(tokenizer_file: Path, model_file: Path) -> tuple[Any, Any]:
    from onnxruntime import InferenceSession, SessionOptions
    from tokenizers import Tokenizer

    options = SessionOptions()
    options.add_session_config_entry(
        "session.intra_op.allow_spinning", "0"
    )  # Spinning starves a busy machine.
    try:
        tokenizer = Tokenizer.from_file(str(tokenizer_file))
        session = InferenceSession(str(model_file), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # Neither library has a narrower base class.
        raise InputError(f"Cannot load the embedding model in {tokenizer_file.parent}: {error}") from error
    tokenizer.enable_truncation(_MAX_TOKENS)
    tokenizer.enable_padding()
    return tokenizer, session
