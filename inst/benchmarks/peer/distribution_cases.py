"""A normal log density, with and without its checks. See suite-validation.R."""

from collections.abc import Callable
from functools import partial

import torch
from protocol import Job, Results, fingerprint
from torch.distributions import Normal


def validation(job: Job) -> Results:
    value, loc, scale, log_scale = job.tensors("inputs")
    cases: dict[str, Callable[[bool], Normal]] = {
        "one loc and scale": lambda check: Normal(0.5, 2.0, check),
        "a million of each": lambda check: Normal(loc, scale, check),
        "a pending scale": lambda check: Normal(loc, log_scale.exp(), check),
    }

    def log_prob(case: str, check: bool) -> torch.Tensor:
        return cases[case](check).log_prob(value)

    for case in cases:
        for form, check in {"unchecked": False, "checked": True}.items():
            yield job.timed(case, form, partial(log_prob, case, check), fingerprint)
