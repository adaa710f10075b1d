"""Runs `study causes` on a real vision-language model, SmolVLM2-256M, through `chat://`, on one CPU core.

    python benchmarks/smolvlm.py runs/smolvlm

It needs transformers, torchvision and num2words beside memobench. The same command again resumes.
"""

import argparse
import base64
import functools
import io
import logging
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import flask
import PIL.Image
import torch
from transformers import AutoModelForImageTextToText, AutoProcessor
from werkzeug.serving import make_server

import memobench

MODEL = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
STUDY = ["--tasks", "changed-order", "--hands", "scripted", "--workers", "1", "--timeout", "3000"]
OPTIONS = "frames=3&max_tokens=200"


class SmolVlm:
    """Answers greedily. Each image is one 512-pixel tile, which is encoded once however often it is sent."""

    def __init__(self) -> None:
        self.processor = AutoProcessor.from_pretrained(MODEL)
        self.processor.image_processor.do_image_splitting = False
        self.processor.image_processor.size = {"longest_edge": 512}
        self.model = AutoModelForImageTextToText.from_pretrained(MODEL, dtype=torch.float32)
        self.encoded = functools.cache(self._encode)
        self.requests = 0

    def _encode(self, url: str) -> torch.Tensor:
        pixels = self.processor.image_processor([[_image(url)]], return_tensors="pt")
        features = self.model.model.get_image_features(pixels.pixel_values, pixels.pixel_attention_mask)
        return features.pooler_output[0]

    @torch.inference_mode()
    def complete(self, parts: list[dict], max_tokens: int) -> dict:
        """Returns the OpenAI `choice` for one user message."""
        self.requests += 1
        urls = [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]
        content = [part if part["type"] == "text" else {"type": "image"} for part in parts]
        prompt = self.processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        )
        inputs = self.processor(text=prompt, images=[list(map(_image, urls))], return_tensors="pt")
        embeddings = self.model.get_input_embeddings()(inputs.input_ids)
        image_places = inputs.input_ids == self.model.config.image_token_id
        embeddings[image_places] = torch.cat([self.encoded(url) for url in urls])
        (tokens,) = self.model.generate(
            inputs_embeds=embeddings,
            attention_mask=inputs.attention_mask,
            max_new_tokens=max_tokens,
            do_sample=False,
        )
        reply = self.processor.decode(tokens, skip_special_tokens=True)
        print(f"Reply {self.requests}: {reply!r}", file=sys.stderr)
        reason = "length" if len(tokens) == max_tokens else "stop"
        return {"message": {"role": "assistant", "content": reply}, "finish_reason": reason}


def _image(url: str) -> PIL.Image.Image:
    return PIL.Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))


def chat_app(model: SmolVlm) -> flask.Flask:
    app = flask.Flask(__name__)

    @app.get("/v1/models")
    def models() -> dict:
        return {"data": [{"id": MODEL}]}

    @app.post("/v1/chat/completions")
    def completions() -> dict:
        request = flask.request.get_json()
        (message,) = request["messages"]
        return {"choices": [model.complete(message["content"], request["max_tokens"])]}

    return app


def print_outcomes(study: Path) -> None:
    """Prints how each condition's checkpoints ended, and how many of them guessing would have passed."""
    for folder in sorted(path.parent for path in study.glob("*/run.json")):
        (run,) = memobench.load_runs([folder])
        reached = [c for record in run.records for c in record.checkpoints if c.outcome != "unreached"]
        outcomes, chance = Counter(c.outcome for c in reached), sum(c.chance for c in reached)
        print(f"{folder.name}: {len(reached)} choices, {dict(outcomes)}, {chance:.1f} by chance")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path, help="The study's folder.")
    parser.add_argument("--episodes", default="16", help="The episodes of each condition.")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    model = SmolVlm()
    server = make_server("127.0.0.1", 0, chat_app(model))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    flags = ["--policy", f"chat://127.0.0.1:{server.port}?{OPTIONS}", "--episodes", arguments.episodes]
    start = time.process_time()
    done = subprocess.run(
        [sys.executable, "-m", "memobench", "study", "causes", *flags, *STUDY, "--out", arguments.out]
    )
    print_outcomes(arguments.out)
    print(
        f"The model took {time.process_time() - start:.0f} CPU-seconds for {model.requests} requests "
        f"with {model.encoded.cache_info().currsize} different images."
    )
    return done.returncode


if __name__ == "__main__":
    sys.exit(main())
