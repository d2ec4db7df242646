"""One PyTorch row of memory.R: fastai's U-Net on ResNet-34, batch 8, forward and backward."""

import argparse
import json
import time
from pathlib import Path

import torch
from fastai.vision import all as fastai
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

BATCH, CLASSES, HEIGHT, WIDTH = 8, 32, 200, 266


def status_mib(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def checkpointed(model: nn.Module, images: torch.Tensor) -> torch.Tensor:
    """The same layers, keeping only what passes between the encoder's stages and the blocks."""
    encoder, *layers = model.layers
    x = encoder[:4](images)
    for stage in encoder[4:]:
        x = checkpoint(stage, x, use_reentrant=False)
    for layer in layers:
        x.orig = images
        heavy = isinstance(layer, fastai.UnetBlock | fastai.ResBlock | fastai.PixelShuffle_ICNR)
        x = checkpoint(layer, x, use_reentrant=False) if heavy else layer(x)
    return x


def backward(method: str, model: nn.Module, images: torch.Tensor, masks: torch.Tensor) -> float:
    model.zero_grad()
    started = time.perf_counter()
    if method == "accumulated":
        for image, mask in zip(images.split(1), masks.split(1), strict=True):
            (functional.cross_entropy(model(image), mask) / BATCH).backward()
    else:
        scores = checkpointed(model, images) if method == "checkpointed" else model(images)
        functional.cross_entropy(scores, masks).backward()
    return time.perf_counter() - started


def measure(method: str, reference_file: Path) -> dict[str, str | float]:
    resident_before = status_mib("VmRSS")
    torch.manual_seed(1)
    model = fastai.create_unet_model(fastai.resnet34, CLASSES, (HEIGHT, WIDTH), pretrained=False)
    model.train()
    images = torch.randn(BATCH, 3, HEIGHT, WIDTH)
    masks = torch.randint(0, CLASSES, (BATCH, HEIGHT, WIDTH))
    if method == "float64":
        # fastai's last layer only changes the result's class, but rounds it to float32.
        model.layers[-1] = nn.Identity()
        seconds = backward(method, model.double(), images.double(), masks)
    else:
        backward(method, model, images, masks)  # the warm-up
        seconds = backward(method, model, images, masks)
    resident = status_mib("VmHWM") - resident_before

    gradient = torch.cat([parameter.grad.flatten() for parameter in model.parameters()])
    if method == "whole":
        torch.save(gradient, reference_file)
    reference = torch.load(reference_file).double()
    return {
        "model": "fastai",
        "batch": BATCH,
        "method": method,
        "seconds": round(seconds, 2),
        "resident_mib": round(resident),
        "error": float(f"{(gradient - reference).norm() / reference.norm():.3g}"),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method", choices=["whole", "accumulated", "checkpointed", "float64"])
    parser.add_argument("reference", type=Path, help="where the whole batch's gradient is kept")
    arguments = parser.parse_args()
    print(json.dumps(measure(arguments.method, arguments.reference)))
