"""embed_texts against each model's own way of embedding a text, on tiny models made here."""

import functools
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import sentencepiece
import tokenizers
import torch
import transformers
from safetensors.torch import load_file, save_file

import memobench.learn
from memobench import UsageError
from memobench.learn import embed_texts, text_encoder
from memobench.learn.text_embeddings import SIGLIP

GUIDE = Path(__file__).parents[2] / "docs" / "alignment.md"
TEXTS = ["The cup is in the top drawer.", "The left cup.", "The right cup.", "The lamp flashed 3 times."]
LIMIT = 16
LAYERS = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
TEXT = LAYERS | {"vocab_size": 64, "max_position_embeddings": LIMIT, "bos_token_id": 0, "eos_token_id": 1}
VISION = LAYERS | {"image_size": 8, "patch_size": 8}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """Ours alone is moved, so that a real model is downloaded only once."""
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    return tmp_path / "cache"


def save_siglip(folder, seed=0):
    folder.mkdir(exist_ok=True)
    with (folder / "spiece.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(text.lower().rstrip(".") for text in [*TEXTS, "bottom"]),
            model_writer=file,
            model_type="bpe",
            vocab_size=64,
            minloglevel=2,
        )
    tokenizer = transformers.SiglipTokenizer(str(folder / "spiece.model"), model_max_length=LIMIT)
    tokenizer.save_pretrained(folder)
    torch.manual_seed(seed)
    config = transformers.SiglipConfig(text_config=TEXT, vision_config=VISION)
    transformers.SiglipModel(config).save_pretrained(folder)
    return str(folder)


def save_with_words(network, folder):
    words = ["<s>", "</s>", "<unk>", *sorted({word for text in TEXTS for word in text.split()})]
    core = tokenizers.Tokenizer(tokenizers.models.WordLevel({w: n for n, w in enumerate(words)}, "<unk>"))
    core.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    core.post_processor = tokenizers.processors.TemplateProcessing(
        single="<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 1)]
    )
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=core, pad_token="</s>")
    tokenizer.save_pretrained(folder)
    network.save_pretrained(folder)
    return tokenizer


@pytest.fixture(scope="module")
def siglip(tmp_path_factory):
    return save_siglip(tmp_path_factory.mktemp("siglip"))


def unit(rows):
    rows = rows.detach().numpy() if torch.is_tensor(rows) else rows
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def by_the_whole_siglip(model, texts):
    network = transformers.SiglipModel.from_pretrained(model, use_safetensors=True)
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    tokens = tokenizer(texts, padding="max_length", return_tensors="pt")["input_ids"]
    size = network.config.vision_config.image_size
    with torch.no_grad():
        return unit(network(input_ids=tokens, pixel_values=torch.zeros(1, 3, size, size)).text_embeds)


def run_examples(monkeypatch, embed):
    """Each example trains for a while, and keeps its alignment losses in `curve`."""
    monkeypatch.setattr(memobench.learn, "embed_texts", embed)
    examples = re.findall(r"```python\n(.*?)```", GUIDE.read_text(encoding="utf-8"), re.DOTALL)
    assert len(examples) == 2
    for example in examples:
        torch.manual_seed(0)
        exec(example, names := {})
        assert names["curve"][-1] < 0.8 * names["curve"][0]


def test_siglip_rows_are_its_own_in_the_order_given(siglip):
    texts = [*TEXTS, TEXTS[1]]
    rows = embed_texts(texts, siglip, centred=False)
    assert rows.dtype == np.float32
    np.testing.assert_allclose(rows, by_the_whole_siglip(siglip, texts), atol=1e-5)
    assert len(np.unique(rows, axis=0)) == len(TEXTS)


def test_clip_rows_are_its_own(tmp_path):
    config = transformers.CLIPConfig(text_config=TEXT, vision_config=VISION, projection_dim=6)
    network = transformers.CLIPModel(config).eval()
    tokens = save_with_words(network, tmp_path / "clip")(TEXTS, padding=True, return_tensors="pt")
    truth = network(input_ids=tokens["input_ids"], pixel_values=torch.zeros(1, 3, 8, 8)).text_embeds
    np.testing.assert_allclose(embed_texts(TEXTS, tmp_path / "clip", centred=False), unit(truth), atol=1e-5)


@pytest.mark.parametrize("kind", ["bert", "t5"])
def test_an_encoder_gives_the_mean_of_its_tokens(kind, tmp_path):
    if kind == "bert":
        network = encoder = transformers.BertModel(transformers.BertConfig(**TEXT), add_pooling_layer=False)
    else:
        config = transformers.T5Config(vocab_size=64, d_model=16, d_ff=16, num_layers=1, num_heads=1)
        network = transformers.T5Model(config)
        encoder = network.encoder
    tokens = save_with_words(network.eval(), tmp_path / kind)(TEXTS, padding=True, return_tensors="pt")
    states = encoder(input_ids=tokens["input_ids"], attention_mask=tokens["attention_mask"]).last_hidden_state
    truth = unit((states * tokens["attention_mask"][..., None]).sum(dim=1))
    np.testing.assert_allclose(embed_texts(TEXTS, tmp_path / kind, centred=False), truth, atol=1e-5)


def test_a_long_text_is_the_mean_of_its_pieces(tmp_path):
    save_with_words(transformers.BertModel(transformers.BertConfig(**TEXT)), tmp_path / "bert")
    halves = [" ".join([text] * 4) for text in TEXTS[1:3]]  # Twelve words each, and fourteen fit.
    whole, *parts = embed_texts([" ".join(halves), *halves], tmp_path / "bert", centred=False)
    np.testing.assert_allclose(whole, unit(sum(parts)), atol=1e-6)


def test_siglip_reads_a_long_text_to_its_end(siglip):
    left, right = embed_texts([f"{TEXTS[0]} " * 5 + end for end in TEXTS[1:3]], siglip, centred=False)
    assert np.abs(left - right).max() > 1e-3


def test_centring_takes_away_the_mean_of_the_distinct_texts(siglip):
    raw = embed_texts(TEXTS, siglip, centred=False)
    expected = unit(raw - raw.mean(axis=0))[[0, 0, 0, 1, 2, 3]]
    np.testing.assert_allclose(embed_texts(TEXTS[:1] * 2 + TEXTS, siglip), expected, atol=1e-5)
    np.testing.assert_array_equal(embed_texts(TEXTS[:1] * 2, siglip), raw[[0, 0]])


def test_only_texts_that_are_new_or_damaged_in_the_cache_are_embedded(siglip, cache, monkeypatch):
    requested, embed = [], text_encoder.TextEncoder.embed
    monkeypatch.setattr(
        text_encoder.TextEncoder, "embed", lambda *args: requested.append(args[1]) or embed(*args)
    )
    embed_texts(TEXTS[:3], siglip)
    rows = embed_texts(TEXTS, siglip)
    np.testing.assert_array_equal(embed_texts(TEXTS, siglip), rows)
    assert requested == [sorted(TEXTS[:3]), TEXTS[3:]]
    empty, short, zeroed, _ = cache.glob("*/*/*")
    empty.write_bytes(b"")
    short.write_bytes(short.read_bytes()[:-4])
    zeroed.write_bytes(zeroed.read_bytes()[:-32] + bytes(32))
    np.testing.assert_allclose(embed_texts(TEXTS, siglip), rows, atol=1e-5)
    assert [len(texts) for texts in requested] == [3, 1, 3]


def test_a_model_saved_over_another_is_not_taken_for_it(tmp_path):
    for seed in (1, 2):
        model = save_siglip(tmp_path / "model", seed)
        rows = embed_texts(TEXTS, model, centred=False)
        np.testing.assert_allclose(rows, by_the_whole_siglip(model, TEXTS), atol=1e-5)


def test_embedding_needs_no_cache_and_leaves_the_random_state_alone(siglip, cache):
    cache.write_text("A file, where the folder should be.")
    state = torch.get_rng_state()
    assert embed_texts(TEXTS, siglip).shape == (4, 16)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("pickled", "cannot be loaded.* must have safetensors weights"),
        ("incomplete", "lacks 1 of its weights"),
        ("NaN", "gives zeros or NaN"),
        ("no tokenizer", "and a tokenizer"),
    ],
)
def test_a_broken_model_is_refused(siglip, tmp_path, fault, message):
    folder = shutil.copytree(siglip, tmp_path / "broken")
    weights = load_file(Path(siglip, "model.safetensors"))
    bias = next(name for name in weights if name.endswith("final_layer_norm.bias"))
    (folder / "model.safetensors").unlink()
    if fault == "incomplete":
        del weights[bias]
    elif fault == "NaN":
        weights[bias] = weights[bias] * torch.nan
    elif fault == "no tokenizer":
        for path in (*folder.glob("*token*"), folder / "spiece.model"):
            path.unlink()
    if fault == "pickled":
        torch.save(weights, folder / "pytorch_model.bin")
    else:
        save_file(weights, folder / "model.safetensors")
    with pytest.raises(UsageError, match=message):
        embed_texts(TEXTS, folder)


def test_an_encoder_saved_without_its_tokenizer_is_refused(tmp_path):
    transformers.BertModel(transformers.BertConfig(**TEXT)).save_pretrained(tmp_path / "bert")
    with pytest.raises(UsageError, match="tokenizer"):
        embed_texts(TEXTS, tmp_path / "bert")


@pytest.mark.parametrize(
    ("texts", "message"), [("The cup.", "list of strings"), ([1], "list of strings"), ([], "no texts")]
)
def test_wrong_texts_are_named(siglip, texts, message):
    with pytest.raises(UsageError, match=message):
        embed_texts(texts, siglip)


def test_the_examples_in_the_docs_learn(siglip, monkeypatch):
    run_examples(monkeypatch, functools.partial(embed_texts, model=siglip))


@pytest.mark.full
def test_the_real_siglip(monkeypatch):
    texts = ["First the milk, then the butter.", "First the butter, then the milk.", TEXTS[0]]
    raw, centred = embed_texts(texts, centred=False), embed_texts(texts)
    np.testing.assert_allclose(raw, by_the_whole_siglip(SIGLIP, texts), atol=1e-5)
    assert raw[0] @ raw[1] > 0.99 > centred[0] @ centred[1]
    run_examples(monkeypatch, embed_texts)
