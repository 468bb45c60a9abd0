"""Word vectors for tags, from a small sentence model in ONNX."""

import numpy as np
import onnxruntime

from geotag.arrays import Array
from geotag.extras import needs_extra
from geotag.features.model import model_folder

with needs_extra("codes", "--mmlc-text codes"):
    from tokenizers import Tokenizer

_FILES = ("tokenizer.json", "onnx/model.onnx")
# Bounds the memory of one run.
_BATCH = 128
# A longer tag is a sentence, and names no place.
_MAX_TOKENS = 24


def word_vectors(model: str, words: list[str]) -> Array:
    folder = model_folder(model, _FILES)
    tokenizer = Tokenizer.from_file(str(folder / _FILES[0]))
    tokenizer.enable_padding()
    tokenizer.enable_truncation(_MAX_TOKENS)
    session = onnxruntime.InferenceSession(str(folder / _FILES[1]), providers=["CPUExecutionProvider"])
    vectors = []
    for start in range(0, len(words), _BATCH):
        encoded = tokenizer.encode_batch(words[start : start + _BATCH])
        ids, mask = np.array([each.ids for each in encoded]), np.array([each.attention_mask for each in encoded])
        given = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        states = session.run(None, {each.name: given[each.name] for each in session.get_inputs()})[0]
        vectors.append((states * mask[..., None]).sum(axis=1) / mask.sum(axis=1, keepdims=True))
    return np.concatenate(vectors)
