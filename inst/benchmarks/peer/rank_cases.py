"""DistributedDataParallel with Gloo, on one core for each rank. See suite-ranks.R.

Its batch norm uses each rank's own statistics, since SyncBatchNorm needs a GPU. So it waits for the
other ranks less often than lazytorch, and does not give one process's result.
"""

import json
import os

import torch
from networks import unet
from protocol import Job, Results
from torch import distributed, multiprocessing
from torch.nn import functional
from torch.nn.parallel import DistributedDataParallel

IMAGES_PER_RANK = 8


def one_rank(rank: int, size: int, job: Job) -> None:
    os.sched_setaffinity(0, [sorted(os.sched_getaffinity(0))[rank]])
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    store = f"file://{job.folder}/store"
    distributed.init_process_group("gloo", store, rank=rank, world_size=size)

    form, layout = job.layouts().popitem()
    images, masks = (x[: size * IMAGES_PER_RANK] for x in job.tensors("batch"))
    model = unet("light", job.tensors("weights"), images.shape[2:]).to(memory_format=layout)
    with torch.no_grad():
        whole_loss = float(functional.cross_entropy(model(images), masks))
    images = images.chunk(size)[rank].contiguous(memory_format=layout)
    masks = masks.chunk(size)[rank]
    # One rank pays nothing for being able to have others, as with lazytorch.
    if size > 1:
        model = DistributedDataParallel(model, gradient_as_bucket_view=job.tuned)
    optimizer = torch.optim.AdamW(model.parameters(), fused=job.tuned)

    def work() -> None:
        optimizer.zero_grad()
        functional.cross_entropy(model(images), masks).backward()
        optimizer.step()

    # DistributedDataParallel arranges its buckets anew in the second step.
    work()
    result = job.timed("1 rank" if size == 1 else f"{size} ranks", form, work, lambda _: whole_loss)
    if rank == 0:
        (job.folder / "rank.json").write_text(json.dumps(result))
    distributed.destroy_process_group()


def ranks(job: Job) -> Results:
    for size in job.settings["sizes"]:
        (job.folder / "store").unlink(missing_ok=True)
        multiprocessing.start_processes(one_rank, (size, job), size, start_method="fork")
        yield json.loads((job.folder / "rank.json").read_text())
