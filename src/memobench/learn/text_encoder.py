"""A frozen text model from transformers: SigLIP's or CLIP's text tower, or a plain encoder."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memobench.errors import UsageError, install_hint

_INSTALL = install_hint("learn")

try:
    import torch
    import transformers
except ModuleNotFoundError as error:
    raise UsageError(f"Embedding texts needs {error.name}. {_INSTALL}") from error

TokenIds = tuple[int, ...]

_TOWERS = {
    "siglip": "SiglipTextModel",
    "siglip_text_model": "SiglipTextModel",
    "clip": "CLIPTextModelWithProjection",
    "clip_text_model": "CLIPTextModelWithProjection",
}
"""For each model type, the transformers class that loads only its text tower."""
_BATCH = 16
_DEFAULT_LIMIT = 512
"""The most tokens in one input, for a model that states no limit."""


class TextEncoder:
    def __init__(self, model: str) -> None:
        """Loads a model by Hub name or folder. It reads only safetensors, and runs no code of the model."""
        self.name = model
        verbosity = transformers.logging.get_verbosity()
        transformers.logging.set_verbosity_error()
        try:
            # Loading must not advance the random state, or a seeded run would depend on what is cached.
            with torch.random.fork_rng(devices=[]):
                self._load()
        except UsageError:
            raise
        except ImportError as error:
            raise UsageError(f"{model!r} needs another package: {_first_line(error)} {_INSTALL}") from error
        except Exception as error:  # The hub's client, the tokenizers and safetensors share no base class.
            raise UsageError(
                f"The text model {model!r} cannot be loaded: {_first_line(error)} Give a name on the "
                "Hugging Face Hub, which must be reachable the first time, or a folder. It must have "
                "safetensors weights and a tokenizer, and need no code of its own."
            ) from error
        finally:
            transformers.logging.set_verbosity(verbosity)

    def pieces(self, text: str) -> list[TokenIds]:
        """Tokenizes a text into the fewest even pieces that fit the model, each with the special tokens."""
        text = text.lower() if self._siglip else text
        whole: list[int] = self._tokenizer(text, verbose=False)["input_ids"]
        if len(whole) <= self.limit:
            return [tuple(whole)]
        body: list[int] = self._tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"]
        specials = len(whole) - len(body)
        start = next(n for n in range(specials + 1) if whole[n : n + len(body)] == body)
        count = -(-len(body) // (self.limit - specials))
        return [
            (*whole[:start], *part.tolist(), *whole[start + len(body) :])
            for part in np.array_split(np.array(body), count)
        ]

    def embed(self, texts: Sequence[str]) -> Iterator[tuple[str, NDArray[np.float32]]]:
        """Yields each text with its unit embedding, [D], when it is done. Equal pieces are embedded once."""
        known: dict[TokenIds, NDArray[np.float32]] = {}
        for start in range(0, len(texts), 4 * _BATCH):
            pieces = {text: self.pieces(text) for text in texts[start : start + 4 * _BATCH]}
            new = sorted({piece for parts in pieces.values() for piece in parts} - known.keys())
            for batch in self._batches(new):
                known.update(zip(batch, self._run(batch), strict=True))
            for text, parts in pieces.items():
                row = np.sum([known[piece] for piece in parts], axis=0)
                if not (length := np.linalg.norm(row)) > 0:
                    raise UsageError(f"{self.name!r} gives zeros or NaN for {text!r}. Use another model.")
                yield text, row / length

    def _load(self) -> None:
        config = transformers.AutoConfig.from_pretrained(self.name, trust_remote_code=False)
        self._siglip = _TOWERS.get(config.model_type) == "SiglipTextModel"
        self._plain = config.model_type not in _TOWERS
        if self._plain and (hasattr(config, "text_config") or hasattr(config, "vision_config")):
            raise UsageError(
                f"The text tower of {self.name!r}, of type {config.model_type}, cannot be loaded alone. "
                "Use a SigLIP, a CLIP or a plain text encoder."
            )
        text_config = getattr(config, "text_config", config)
        if config.model_type == "clip":  # The whole model's width is right; the tower's may be a default.
            text_config.projection_dim = config.projection_dim
        plain = "AutoModelForTextEncoding" if getattr(config, "is_encoder_decoder", False) else "AutoModel"
        network, report = getattr(transformers, _TOWERS.get(config.model_type, plain)).from_pretrained(
            self.name,
            config=text_config,
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
        # transformers fills in missing weights at random. Mean pooling does not use BERT's pooler.
        if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
            raise UsageError(
                f"{self.name!r} lacks {len(missing)} of its weights, such as {missing[0]}. "
                "Save the whole model, or use another."
            )
        self._network: Any = network.float().eval()
        self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(self.name, trust_remote_code=False)
        # Where its files are missing, transformers makes up a tokenizer that reads every word as unknown.
        if len(self._tokenizer) <= len(self._tokenizer.all_special_tokens) + 1:
            raise UsageError(
                f"{self.name!r} has no tokenizer. Save the model's tokenizer in the same folder."
            )
        positions = getattr(text_config, "max_position_embeddings", _DEFAULT_LIMIT)
        self.limit: int = positions if self._siglip else min(positions, self._tokenizer.model_max_length)

    def _batches(self, pieces: Sequence[TokenIds]) -> Iterator[list[TokenIds]]:
        """Batches pieces of equal length, so that only SigLIP's inputs, which require it, are padded."""
        groups = defaultdict[int, list[TokenIds]](list)
        for piece in pieces:
            groups[self.limit if self._siglip else len(piece)].append(piece)
        for group in groups.values():
            yield from (group[start : start + _BATCH] for start in range(0, len(group), _BATCH))

    def _run(self, batch: Sequence[TokenIds]) -> NDArray[np.float32]:
        if self._siglip:  # It was trained on full rows with no attention mask, and reads the last position.
            batch = [piece + (self._tokenizer.pad_token_id,) * (self.limit - len(piece)) for piece in batch]
        with torch.inference_mode(), torch.autocast("cpu", enabled=False):
            output = self._network(input_ids=torch.tensor(batch, device=self._network.device))
            if self._plain:
                rows = output.last_hidden_state.mean(dim=1)
            else:
                rows = output.pooler_output if self._siglip else output.text_embeds
            return torch.nn.functional.normalize(rows, dim=1).cpu().numpy()


def _first_line(error: Exception) -> str:
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return lines[0].rstrip(". ") + "."
