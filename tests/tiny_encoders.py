"""Image models of transformers with a few thousand random weights, saved as a user's would be."""

import torch
import transformers

VIT = {"hidden_size": 12, "num_hidden_layers": 2, "num_attention_heads": 2, "image_size": 32, "patch_size": 8}
VIT |= {"intermediate_size": 16}
TEXT = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
TEXT |= {"vocab_size": 8, "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 2}
SQUARE = {"height": 32, "width": 32}
CROPPED = {"size": {"shortest_edge": 36}, "crop_size": SQUARE}

MODELS = {
    "resnet": (
        "ResNetForImageClassification",
        {"embedding_size": 8, "hidden_sizes": [8, 12], "depths": [1, 1], "layer_type": "basic"},
        "ConvNext",
        {"size": {"shortest_edge": 32}},
    ),
    "vit": ("ViTForImageClassification", VIT, "ViT", {"size": SQUARE}),
    "registers": ("Dinov2WithRegistersModel", VIT | {"num_register_tokens": 4}, "Bit", CROPPED),
    "clip": ("CLIPModel", {"vision_config": VIT, "text_config": TEXT, "projection_dim": 8}, "CLIP", CROPPED),
    "siglip": ("SiglipModel", {"vision_config": VIT, "text_config": TEXT}, "Siglip", {"size": SQUARE}),
    "mae": ("ViTMAEModel", VIT, "ViT", {"size": SQUARE}),
}


def save_tiny(kind, folder, seed=0):
    """Returns the model and its image processor."""
    name, arguments, processor_name, sizes = MODELS[kind]
    torch.manual_seed(seed)
    model_type = getattr(transformers, name)
    model = model_type(model_type.config_class(**arguments)).eval()
    normalisation = {"image_mean": [0.3, 0.5, 0.6], "image_std": [0.2, 0.3, 0.4]}
    processor = getattr(transformers, f"{processor_name}ImageProcessorPil")(**sizes, **normalisation)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model, processor
