"""What works on files. See suite-data.R and suite-race.R."""

import time
from functools import partial
from pathlib import Path

import torch
from fastai.vision import all as fastai
from protocol import Job, Results
from safetensors.torch import load_file
from tensor_cases import tutorial_accuracy
from torch import nn


def camvid(job: Job, workers: int) -> fastai.DataLoaders:
    path = Path(job.settings["path"])
    block = fastai.DataBlock(
        blocks=(fastai.ImageBlock, fastai.MaskBlock((path / "codes.txt").read_text().split())),
        get_items=fastai.get_image_files,
        splitter=fastai.FileSplitter(path / "valid.txt"),
        get_y=lambda image: path / "labels" / f"{image.stem}_P.png",
        batch_tfms=[
            *fastai.aug_transforms(size=(200, 266)),
            fastai.Normalize.from_stats(*fastai.imagenet_stats, cuda=False),
        ],
    )
    return block.dataloaders(path / "images", bs=8, num_workers=workers, device="cpu")


def count_images(batches: fastai.TfmdDL) -> float:
    return sum(len(images) for images, _ in batches)


def loader(job: Job) -> Results:
    for workers in sorted({0, 1, torch.get_num_threads()}):
        work = partial(count_images, camvid(job, workers).train)
        yield job.timed("an epoch", f"{workers} workers", work)


def total(tensors: list[torch.Tensor]) -> float:
    return sum(float(x.double().abs().sum()) for x in tensors)


def serialization(job: Job) -> Results:
    weights = job.tensors("weights")
    file = job.folder / "weights.pt"
    read = partial(torch.load, file)
    yield job.timed(
        "save", "torch.save", partial(torch.save, weights, file), lambda _: total(read())
    )
    yield job.timed("load", "torch.load", read, total)


def race(job: Job) -> Results:
    """The tutorial's two epochs, once."""

    def encoder(**_: object) -> nn.Module:
        model = getattr(fastai, job.settings["encoder"])()
        model.load_state_dict(load_file(job.settings["weights"]))
        return model

    def acc_camvid(scores: torch.Tensor, target: torch.Tensor) -> float:
        scores, target = scores.as_subclass(torch.Tensor), target.as_subclass(torch.Tensor)
        return tutorial_accuracy(scores, target, job.settings["void"])

    fastai.set_seed(1)
    started = time.perf_counter()
    meta = fastai.model_meta[fastai.resnet34]
    learn = fastai.unet_learner(
        camvid(job, 0), encoder, metrics=acc_camvid, cut=meta["cut"], splitter=meta["split"]
    )
    with learn.no_bar():
        learn.fit_one_cycle(2, slice(3e-3), pct_start=0.9, wd=1e-2)
    seconds = time.perf_counter() - started
    accuracy = float(learn.recorder.values[-1][-1])
    yield {"case": "CamVid", "form": "2 epochs", "seconds": [seconds], "value": accuracy}
