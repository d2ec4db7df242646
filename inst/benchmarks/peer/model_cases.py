"""Training steps and prediction. See suite-models.R."""

from collections.abc import Callable
from functools import partial

import torch
from fastai.vision import all as fastai
from networks import unet
from protocol import Job, Result, Results, fingerprint, if_it_compiles
from torch import nn
from torch.nn import functional

Measure = Callable[[str, torch.memory_format, bool], Result]


def each_form(job: Job, measure: Measure) -> Results:
    for form, layout in job.layouts().items():
        yield measure(form, layout, False)
    if job.tuned:
        yield from if_it_compiles(partial(measure, "compiled", torch.channels_last, True))


def prepared(job: Job, layout: torch.memory_format) -> tuple[nn.Module, torch.Tensor, torch.Tensor]:
    images, masks = job.tensors("batch")
    model = unet(job.settings["decoder"], job.tensors("weights"), images.shape[2:])
    if job.tuned and job.settings["decoder"] == "fastai":
        # The last layer only gives the result fastai's class, which torch.compile cannot follow.
        model.layers[-1] = nn.Identity()
    return model.to(memory_format=layout), images.contiguous(memory_format=layout), masks


def step(job: Job) -> Results:
    def measure(form: str, layout: torch.memory_format, compiled: bool) -> Result:
        model, images, masks = prepared(job, layout)
        parameters = list(model.train().parameters())
        make_optimizer = partial(torch.optim.AdamW, fused=True) if job.tuned else fastai.Adam
        optimizer = make_optimizer(parameters, lr=1e-3)

        def loss_of(x: torch.Tensor) -> torch.Tensor:
            return functional.cross_entropy(model(x), masks)

        forward = torch.compile(loss_of) if compiled else loss_of

        def work() -> torch.Tensor:
            for parameter in parameters:
                parameter.grad = None
            loss = forward(images)
            loss.backward()
            optimizer.step()
            return loss.detach()

        def check(loss: torch.Tensor) -> list[float]:
            squares = sum(float(x.grad.double().square().sum()) for x in parameters)
            return [float(loss), squares**0.5]

        return job.timed(job.settings["decoder"], form, work, check)

    return each_form(job, measure)


def predict(job: Job) -> Results:
    def measure(form: str, layout: torch.memory_format, compiled: bool) -> Result:
        model, images, _ = prepared(job, layout)
        model.eval()
        # Freezing folds batch norm into the convolutions, and packs their weights once.
        forward = torch.compile(model, options={"freezing": True}) if compiled else model
        with torch.no_grad():
            return job.timed(job.settings["decoder"], form, partial(forward, images), fingerprint)

    return each_form(job, measure)
