"""all-MiniLM-L6-v2 on ONNX Runtime. The first use downloads 90 MB from huggingface.co."""

import os
from collections.abc import Sequence

_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
_LONGEST = 256


class MiniLM:
    dimensions = 384

    def __init__(self) -> None:
        # Both libraries read these as they load.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        from huggingface_hub import hf_hub_download
        from onnxruntime import InferenceSession
        from tokenizers import Padding, Tokenizer, Truncation

        self._tokenizer = Tokenizer.from_file(hf_hub_download(_REPOSITORY, "tokenizer.json")).compile()
        self._padding, self._truncation = Padding(), Truncation(_LONGEST)
        model = hf_hub_download(_REPOSITORY, "onnx/model.onnx")
        self._session = InferenceSession(model, providers=["CPUExecutionProvider"])

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        import numpy as np

        if not texts:
            return []
        batch = self._tokenizer.encode_batch(list(texts), padding=self._padding, truncation=self._truncation)
        ids = np.array([each.ids for each in batch], dtype=np.int64)
        mask = np.array([each.attention_mask for each in batch], dtype=np.int64)
        feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        tokens = self._session.run(None, feed)[0]
        means: list[list[float]] = ((tokens * mask[..., None]).sum(axis=1) / mask.sum(axis=1, keepdims=True)).tolist()
        return means
