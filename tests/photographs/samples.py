"""Generated pictures and a miniature network. As a script, it records what transformers computes from them."""

import json
import tempfile
from pathlib import Path

import numpy as np
import safetensors.numpy

REFERENCE = Path(__file__).with_name("reference.json")
WIDTH, DEPTH, TRAINED_GRID = 128, 12, 11


def miniature_weights(folder, seed=0):
    """A folder with random weights in the layout of DINOv2, with two heads."""
    rng = np.random.default_rng(seed)
    layers = {"embeddings.patch_embeddings.projection": (WIDTH, 3, 14, 14), "layernorm": (WIDTH,)}
    shapes = {"embeddings.cls_token": (1, 1, WIDTH), "embeddings.position_embeddings": (1, 1 + TRAINED_GRID**2, WIDTH)}
    for block in (f"encoder.layer.{number}" for number in range(DEPTH)):
        square = ("attention.attention.query", "attention.attention.key", "attention.attention.value")
        layers |= {
            f"{block}.{name}": (WIDTH, WIDTH) for name in (*square, "attention.output.dense", "mlp.fc1", "mlp.fc2")
        }
        layers |= {f"{block}.norm{k}": (WIDTH,) for k in (1, 2)}
        shapes |= {f"{block}.layer_scale{k}.lambda1": (WIDTH,) for k in (1, 2)}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    tensors = {}
    for name, shape in shapes.items():
        spread = np.prod(shape[1:]) ** -0.5 if name.endswith("weight") else 0.3
        tensors[name] = (spread * rng.standard_normal(shape)).astype(np.float32)
    folder.mkdir(exist_ok=True)
    safetensors.numpy.save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    return folder


def discs(rows, seed=0, side=48):
    """uint8 RGB pictures of a disc on a noisy ground, and how far to the right each disc is."""
    rng = np.random.default_rng(seed)
    right, down = rng.uniform(0.25, 0.75, (2, rows, 1, 1))
    across = (np.arange(side) + 0.5) / side
    inside = np.hypot(across - right, across[:, None] - down) < 0.2
    images = 150 * inside[..., None] * [1, 0.8, 0.3] + rng.uniform(20, 60, (rows, side, side, 3))
    return images.astype(np.uint8), right.ravel()


def probe():
    return discs(1, side=112)[0].astype(np.float32) / 255


def excerpt(blocks):
    """From the first and last blocks, a few channels of the class token and of patches all over the picture."""
    return np.stack([np.asarray(blocks[number])[0, ::16, ::48] for number in (0, -1)]).ravel()


def _from_transformers(model):
    import torch
    from transformers import BitImageProcessorPil

    prepare = BitImageProcessorPil.from_pretrained("facebook/dinov2-small")
    pixels = prepare(probe(), do_resize=False, do_center_crop=False, do_rescale=False, return_tensors="pt")
    outputs = []
    for block in model.encoder.layer:
        block.register_forward_hook(lambda _, inputs, output: outputs.append(output))
    with torch.no_grad():
        model.eval()(**pixels)
    return excerpt(outputs).astype(float).round(5).tolist()


if __name__ == "__main__":
    import transformers

    config = transformers.Dinov2Config(
        hidden_size=WIDTH, num_hidden_layers=DEPTH, num_attention_heads=2, mlp_ratio=1, image_size=14 * TRAINED_GRID
    )
    with tempfile.TemporaryDirectory() as folder:
        miniature = transformers.Dinov2Model.from_pretrained(miniature_weights(Path(folder)), config=config)
        recorded = {
            "transformers": transformers.__version__,
            "miniature": _from_transformers(miniature),
            "facebook/dinov2-small": _from_transformers(
                transformers.Dinov2Model.from_pretrained("facebook/dinov2-small")
            ),
        }
    REFERENCE.write_text(json.dumps(recorded) + "\n")
