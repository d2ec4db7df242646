"""fastai's and PyTorch's side of the benchmarks. speed.R starts it, once for each configuration.

The last line of output is a JSON list with a label and the timed runs of each form tried.
"""

import argparse
import json
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from fastai.vision import all as fastai
from torch.nn import functional

Result = dict[str, Any]
BATCH, CLASSES, HEIGHT, WIDTH, VOID = 8, 32, 200, 266, 30


def timed(label: str, work: Callable[[], float], repeats: int) -> Result:
    """The first call is the warm-up, and gives the value that speed.R compares with ours."""
    value = work()
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return {"label": label, "seconds": seconds, "value": value}


def training_step(layout: torch.memory_format, tuned: bool) -> Callable[[], float]:
    model = fastai.create_unet_model(fastai.resnet34, CLASSES, (HEIGHT, WIDTH), pretrained=False)
    model.to(memory_format=layout).train()
    images = torch.randn(BATCH, 3, HEIGHT, WIDTH).contiguous(memory_format=layout)
    masks = torch.randint(0, CLASSES, (BATCH, HEIGHT, WIDTH))
    make_optimizer = partial(torch.optim.AdamW, fused=True) if tuned else fastai.Adam
    optimizer = make_optimizer(list(model.parameters()), lr=1e-3)
    size: int = sum(parameter.numel() for parameter in model.parameters())

    def work() -> float:
        functional.cross_entropy(model(images), masks).backward()
        optimizer.step()
        optimizer.zero_grad()
        return size

    return work


def step(options: argparse.Namespace) -> Iterator[Result]:
    layouts = {"channels first": torch.contiguous_format}
    if options.tuned:
        layouts["channels last"] = torch.channels_last
    for label, layout in layouts.items():
        yield timed(label, training_step(layout, options.tuned), options.repeats)


def tutorial_accuracy(scores: torch.Tensor, target: torch.Tensor) -> float:
    mask = target != VOID
    return float((scores.argmax(dim=1)[mask] == target[mask]).float().mean())


def counted_accuracy(predicted: torch.Tensor, target: torch.Tensor) -> float:
    mask = target != VOID
    return int(((predicted == target) & mask).count_nonzero()) / int(mask.count_nonzero())


def max_accuracy(scores: torch.Tensor, target: torch.Tensor) -> float:
    return counted_accuracy(scores.max(dim=1).indices, target)


def pooled_accuracy(scores: torch.Tensor, target: torch.Tensor) -> float:
    """Seen with pixels as channels, the scores suit the vectorised channels-last max pooling."""
    columns = scores.view(BATCH, CLASSES, 1, -1).permute(0, 3, 1, 2)
    _, best = functional.max_pool2d(columns, (CLASSES, 1), return_indices=True)
    return counted_accuracy(best.reshape(target.shape), target)


def read_r_array(file: Path, dtype: str, *shape: int) -> torch.Tensor:
    column_major = np.fromfile(file, dtype).reshape(shape, order="F")
    return torch.from_numpy(column_major).contiguous()


def accuracy(options: argparse.Namespace) -> Iterator[Result]:
    scores = read_r_array(options.data / "scores", "float32", BATCH, CLASSES, HEIGHT, WIDTH)
    target = read_r_array(options.data / "target", "int32", BATCH, HEIGHT, WIDTH).long()
    forms = {"the tutorial's expression": tutorial_accuracy}
    if options.tuned:
        forms |= {
            "max and counts": max_accuracy,
            "max pooling and counts": pooled_accuracy,
        }
    for label, form in forms.items():
        yield timed(label, partial(form, scores, target), options.repeats)


def count_images(batches: fastai.TfmdDL) -> float:
    return sum(len(images) for images, _ in batches)


def loader(options: argparse.Namespace) -> Iterator[Result]:
    path = options.data
    block = fastai.DataBlock(
        blocks=(fastai.ImageBlock, fastai.MaskBlock((path / "codes.txt").read_text().split())),
        get_items=fastai.get_image_files,
        splitter=fastai.FileSplitter(path / "valid.txt"),
        get_y=lambda image: path / "labels" / f"{image.stem}_P.png",
        batch_tfms=[
            *fastai.aug_transforms(size=(HEIGHT, WIDTH)),
            fastai.Normalize.from_stats(*fastai.imagenet_stats, cuda=False),
        ],
    )
    for workers in sorted({0, 1, options.threads, 2 * options.threads}):
        loaders = block.dataloaders(path / "images", bs=BATCH, num_workers=workers, device="cpu")
        yield timed(f"{workers} workers", partial(count_images, loaders.train), options.repeats)


if __name__ == "__main__":
    benchmarks = {"step": step, "accuracy": accuracy, "loader": loader}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=benchmarks)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--repeats", type=int, required=True)
    parser.add_argument("--tuned", action="store_true", help="try the forms that an expert would")
    parser.add_argument("--data", type=Path, help="the folder of inputs")
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    print(json.dumps(list(benchmarks[arguments.name](arguments))))
