"""An ONNX embedding model, from a folder or from Hugging Face."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Sequence
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nutchscrapy.config import Config
from nutchscrapy.errors import InputError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_LIBRARIES = ("huggingface_hub", "numpy", "onnxruntime", "simsimd", "tokenizers")
# In order of preference. Quantised weights are over twice as quick, and rank almost as well.
_WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_POOLING, _PROMPTS = "1_Pooling/config.json", "config_sentence_transformers.json"
_LENGTHS = {"sentence_bert_config.json": "max_seq_length", "tokenizer_config.json": "model_max_length"}
_MOST_TOKENS = 512
_SAMPLED_BYTES = 1 << 20


def load_model(config: Config) -> Model:
    if not all(map(find_spec, _LIBRARIES)):
        raise InputError("searcher.model needs its extra: pip install 'nutchscrapy[semantic]'")
    return _loaded(config.search_model, config.model_query_prefix, config.model_passage_prefix)


@lru_cache(1)
def _loaded(name: str, query_prefix: str, passage_prefix: str) -> Model:
    try:
        folder = Path(name).expanduser()
        return Model(folder if folder.is_dir() else _downloaded(name), query_prefix, passage_prefix)
    except Exception as error:  # onnxruntime's errors have no class in common
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"searcher.model is {name}, which cannot be used: {cause}") from error


class Model:
    """Reads its pooling, prompts and length from the files of Sentence Transformers, where it has them."""

    def __init__(self, folder: Path, query_prefix: str = "", passage_prefix: str = "") -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        def settings(name: str) -> dict[str, Any]:
            return dict(json.loads((folder / name).read_bytes())) if (folder / name).exists() else {}

        weights = folder / _weights_among(
            [name for name in (*_WEIGHTS, _TOKENIZER) if (folder / name).exists()]
        )
        pooling, prompts = settings(_POOLING), settings(_PROMPTS).get("prompts") or {}
        self._token = 0 if pooling.get("pooling_mode_cls_token") else None
        self._token = -1 if pooling.get("pooling_mode_lasttoken") else self._token
        self._query_prefix = f"{query_prefix} " if query_prefix else prompts.get("query", "")
        self._passage_prefix = (
            f"{passage_prefix} " if passage_prefix else prompts.get("document") or prompts.get("passage", "")
        )
        length = min(int(settings(name).get(key) or _MOST_TOKENS) for name, key in _LENGTHS.items())
        tokenizer = Tokenizer.from_file(folder / _TOKENIZER)
        tokenizer.truncation, tokenizer.padding = Truncation(min(length, _MOST_TOKENS)), None
        self._tokenizer = tokenizer.compile()

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        self.session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        self._inputs = [each.name for each in self.session.get_inputs()]
        outputs = [each.name for each in self.session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
        self.dimensions = len(self.query("a test"))
        # Vectors of models with different identities cannot be compared.
        with weights.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(size // 2)
            about = repr((size, self._token, self._passage_prefix, length)).encode()
            self.identity = hashlib.sha256(about + file.read(_SAMPLED_BYTES)).hexdigest()[:16]

    def query(self, text: str) -> NDArray[np.float32]:
        return self._vector(self._query_prefix + text)

    def passages(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One text at a time on each core. A batch is no quicker, and would make them affect each other."""
        from concurrent.futures import ThreadPoolExecutor

        import numpy as np

        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        with ThreadPoolExecutor(cores) as pool:
            return np.stack(list(pool.map(self._vector, (self._passage_prefix + text for text in texts))))

    def inputs(self, text: str) -> dict[str, NDArray[np.int64]]:
        import numpy as np

        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        known["position_ids"] = np.arange(ids.size, dtype=np.int64)[None]
        return {name: known[name] for name in self._inputs if name in known}

    def _vector(self, text: str) -> NDArray[np.float32]:
        """Of length 1."""
        output = self.session.run([self._output], self.inputs(text))[0][0]
        if output.ndim == 2:
            output = output.mean(0) if self._token is None else output[self._token]
        vector: NDArray[np.float32] = output.astype("float32")
        return vector / (float(vector @ vector) ** 0.5 or 1)


def _weights_among(files: Sequence[str]) -> str:
    weights = next((name for name in _WEIGHTS if name in files), None)
    if weights is None or _TOKENIZER not in files:
        raise ValueError(f"it needs {_TOKENIZER}, and model.onnx or onnx/model.onnx")
    return weights


def _downloaded(name: str) -> Path:
    """The model's folder in Hugging Face's cache. Once it is there, no request is sent."""
    import huggingface_hub as hub
    from huggingface_hub.errors import HfHubHTTPError, HFValidationError

    try:
        cached = hub.try_to_load_from_cache(name, _TOKENIZER)
        if isinstance(cached, str) and any((Path(cached).parent / each).exists() for each in _WEIGHTS):
            return Path(cached).parent
        files = hub.list_repo_files(name)
    except (HFValidationError, HfHubHTTPError) as error:
        if isinstance(error, HfHubHTTPError) and error.response.status_code not in (401, 403, 404):
            raise
        raise ValueError("it is no folder, and Hugging Face offers no model of that name") from error
    except Exception as error:
        raise ValueError(f"it is no folder, and Hugging Face cannot be reached: {error}") from error
    weights = _weights_among(files)
    # The two that show a model to be whole come last.
    for file in (_POOLING, _PROMPTS, *_LENGTHS, f"{weights}_data", weights):
        if file in files:
            hub.hf_hub_download(name, file)
    return Path(hub.hf_hub_download(name, _TOKENIZER)).parent
