"""One rank of two. Prints a digest of its training without `harness.run`, and then with it."""

import hashlib
import random
import sys

import numpy as np
import torch
from torch import distributed, nn

import harness
from tests.live.support import Encoder


def train(rank, table):
    torch.manual_seed(rank), random.seed(0), np.random.seed(0)
    model = nn.parallel.DistributedDataParallel(Encoder(), find_unused_parameters=True)
    optimiser = torch.optim.Adam(model.parameters())
    for step in range(6):
        loss = model(torch.randn(2, 4000))[-1].square()[..., 0].mean()
        if table and rank == 0 and step == 2:  # With a backward pass pending.
            assert harness.run(model, dataset={"pitch": table}).results.models[0].tasks["pitch"]
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return [
        hashlib.sha256(b"".join(each.detach().numpy().tobytes() for each in tensors)).hexdigest()
        for tensors in (model.parameters(), model.buffers())
    ]


if __name__ == "__main__":
    rank, meeting, table = int(sys.argv[1]), *sys.argv[2:]
    torch.set_num_threads(1)
    distributed.init_process_group("gloo", f"file://{meeting}", rank=rank, world_size=2)
    print(*train(rank, None), *train(rank, table))
    distributed.destroy_process_group()
