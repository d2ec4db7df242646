"""What harness.R gives a peer, and what it gets back."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

Result = dict[str, Any]
Results = Iterator[Result]
Work = Callable[[], Any]


@dataclass
class Job:
    folder: Path
    tuned: bool
    repeats: int
    settings: dict[str, Any]

    def tensors(self, group: str) -> list[torch.Tensor]:
        """The tensors that the R side shared under this name."""
        index = json.loads((self.folder / f"{group}.json").read_text())
        arrays = [
            np.fromfile(self.folder / f"{group}-{i}", dtype).reshape(shape, order="F")
            for i, (shape, dtype) in enumerate(zip(index["shapes"], index["dtypes"], strict=True))
        ]
        tensors = [torch.from_numpy(array).contiguous() for array in arrays]
        return [x if x.is_floating_point() else x.long() for x in tensors]

    def layouts(self) -> dict[str, torch.memory_format]:
        last = {"channels last": torch.channels_last} if self.tuned else {}
        return {"channels first": torch.contiguous_format} | last

    def timed(
        self, case: str, form: str, work: Work, check: Callable[[Any], Any] = float
    ) -> Result:
        """The first call is the warm-up. check() of its result must equal the R side's."""
        value = check(work())
        seconds = []
        for _ in range(self.repeats):
            started = time.perf_counter()
            work()
            seconds.append(time.perf_counter() - started)
        return {"case": case, "form": form, "seconds": seconds, "value": value}


def if_it_compiles(measure: Callable[[], Result]) -> Results:
    try:
        yield measure()
    except RuntimeError as error:
        print("torch.compile failed, and is left out:", str(error)[:500], file=sys.stderr)


def fingerprint(x: torch.Tensor) -> list[float]:
    """Two norms, of which the second depends on where each value is. As in harness.R."""
    flat = x.detach().double().flatten()
    return [float(flat.norm()), float(flat[: len(flat) // 3].norm())]
