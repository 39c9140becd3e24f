"""A model with and without the shortcuts for many utterances, in any family's interpreter."""

from functools import partial
from unittest.mock import patch

import torch

from harness.contract.audio import Length
from harness.contract.cost import ProfileJob
from harness.worker.cost import counter, ledger
from harness.worker.cost.stage import profile
from harness.worker.extract import products, shared_products
from harness.worker.extract.kernels import fast_kernels
from harness.worker.upstreams.load import load_upstream


def counted_both_ways(spec, sizes):
    """The plain result, the result with remembered layers, and how many layers were not run."""
    lengths = [Length(id=f"clip{i}", samples=size, bucket="short") for i, size in enumerate(sizes)]
    job, repeat = ProfileJob(model=spec, lengths=lengths), ledger.Ledger.repeat
    with patch.object(counter, "remembered_layers", return_value=[]):
        plain = profile(job)
    with patch.object(ledger.Ledger, "repeat", autospec=True, side_effect=repeat) as repeats:
        return plain, profile(job), repeats.call_count


def extracted_three_ways(spec, clips):
    """Each clip's states from torch's own kernels, alone, and among the others."""
    upstream = load_upstream(spec, weights=True)

    @torch.inference_mode()
    def states(clip):
        return torch.cat(upstream(clip))

    plain, works = list(map(states, clips)), [partial(states, clip) for clip in clips]
    with fast_kernels(upstream, keep_layout=False), patch.object(products, "_LARGE_VALUES", 1):
        return (
            plain,
            [shared_products.interleaved([work])[0] for work in works],
            shared_products.interleaved(works),
        )
