"""Times PyTorch on the cases of timings.cpp, and prints both sides.

Usage: python peer.py real|simulated TIMINGS_CSV
"""

import csv
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch.nn import functional

Work = Callable[[], object]
# How many times PyTorch's speed, and what share of a copy's bandwidth.
SPEEDUPS = {"masked_accuracy": 5, "acc_camvid": 5, "cross_entropy": 2, "ctc": 1.5}
BANDWIDTHS = {"masked_accuracy": 0.7, "acc_camvid": 0.7}


def milliseconds(work: Work, device: str) -> float:
    wait = torch.cuda.synchronize if device == "cuda" else torch.cpu.synchronize
    repeats = 20 if device == "cuda" else 1
    work()
    rounds = []
    for _ in range(5):
        wait()
        start = time.perf_counter()
        for _ in range(repeats):
            work()
        wait()
        rounds.append(1000 * (time.perf_counter() - start) / repeats)
    return statistics.median(rounds)


def cases(scores: torch.Tensor, target: torch.Tensor) -> dict[str, Work]:
    classes = scores.shape[1]
    void = classes - 2
    predicted = torch.randint_like(target, classes)
    leaf = scores.clone().requires_grad_()
    norm = torch.nn.BatchNorm2d(classes, track_running_stats=False, device=scores.device)
    weight = scores.clone().requires_grad_()
    weight.grad = scores
    copy = torch.empty_like(scores)

    integers = torch.randint_like(scores, 256, dtype=torch.uint8)

    # On plain tensors, since PyTorch's quantized types are deprecated.
    def quantize(x: torch.Tensor, scale: float, zero_point: int) -> torch.Tensor:
        return (x / scale).round_().add_(zero_point).clamp_(0, 255).byte()

    def dequantize() -> torch.Tensor:
        return integers.float().sub_(119).mul_(0.01)

    def accuracy() -> torch.Tensor:
        mask = target != void
        return (scores.argmax(dim=1)[mask] == target[mask]).float().mean()

    def confusion() -> torch.Tensor:
        cells = torch.where(target == void, classes**2, target * classes + predicted)
        return torch.bincount(cells.flatten(), minlength=classes**2 + 1)

    return {
        "copy": lambda: copy.copy_(scores),
        "masked_accuracy": accuracy,
        "acc_camvid": accuracy,
        "cross_entropy": lambda: torch.autograd.grad(
            functional.cross_entropy(leaf, target, ignore_index=void), leaf
        ),
        "confusion_of_ids": confusion,
        "one_hot": lambda: functional.one_hot(target, classes),
        "dropout": lambda: functional.dropout(scores),
        "quantize": lambda: quantize(scores, 0.01, 119),
        "dequantize": dequantize,
        "int8_leaky_relu": lambda: quantize(functional.leaky_relu_(dequantize(), 0.1), 0.006, 23),
        "batch_norm": lambda: torch.autograd.grad(norm(leaf), [leaf, *norm.parameters()], scores),
        "adamw": torch.optim.AdamW([weight], fused=True).step,
    }


def verdict(reached: float, target: float | None) -> str:
    return "" if target is None else " (met)" if reached >= target else " (MISSED)"


def beside(row: dict[str, str], peer: float) -> str:
    name, ours = row["case"], float(row["ms"])
    line = f"{name:17}{row['shape']:15}{row['channels']:9}{ours:9.3f}{peer:9.3f}{peer / ours:7.2f}x"
    return line + verdict(peer / ours, SPEEDUPS.get(name))


def compare_ctc(row: dict[str, str], device: str) -> str:
    """The better of PyTorch's own kernel and cuDNN's, which takes int32 targets on the host."""
    frames, batch, classes, length = map(int, row["shape"].split("x"))
    leaf = torch.randn(frames, batch, classes, device=device, requires_grad=True)
    labels = torch.randint(1, classes, (batch, length))
    lengths = [frames] * batch, [length] * batch

    def taken(targets: torch.Tensor) -> float:
        def work() -> object:
            loss = functional.ctc_loss(leaf.log_softmax(2), targets, *lengths, reduction="sum")
            return torch.autograd.grad(loss, leaf)

        return milliseconds(work, device)

    return beside(row, min(taken(labels.to(device)), taken(labels.flatten().int())))


def compare(row: dict[str, str], device: str) -> str:
    name, ours = row["case"], float(row["ms"])
    if name == "ctc":
        return compare_ctc(row, device)
    batch, classes, height, width = map(int, row["shape"].split("x"))
    scores = torch.randn(batch, classes, height, width, device=device)
    if row["channels"] == "last":
        scores = scores.contiguous(memory_format=torch.channels_last)
    target = torch.randint(classes, (batch, height, width), device=device)
    works = cases(scores, target)
    line = beside(row, milliseconds(works[name], device))
    if name in BANDWIDTHS:
        copying = 2 * scores.nbytes / milliseconds(works["copy"], device)
        share = (scores.nbytes + target.nbytes) / ours / copying
        line += f", {share:.0%} of a copy's bandwidth{verdict(share, BANDWIDTHS[name])}"
    return line


def main(where: str, timings: Path) -> None:
    device = "cuda" if where == "real" else "cpu"
    name = torch.cuda.get_device_name() if where == "real" else "no GPU: the times mean nothing"
    print(f"PyTorch {torch.__version__}, {name}")
    print(f"{'Milliseconds':17}{'Shape':15}{'Channels':9}{'Ours':>9}{'PyTorch':>9}")
    for row in csv.DictReader(timings.read_text().splitlines()):
        print(compare(row, device), flush=True)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
