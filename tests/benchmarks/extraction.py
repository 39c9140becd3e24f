"""wav2vec 2.0 Base on the 32 utterances, written to disk, against s3prl's own upstream."""

import json

import numpy as np
import torch
import transformers

from harness.contract.features import ExtractJob, frames_file
from harness.contract.model import ModelSpec
from harness.corpora.profiling_audio import standard_audio
from harness.models.checkpoints import local_checkpoint
from tests.benchmarks.measure import Race, spread
from tests.support import WAV2VEC2_960H, hub_folder
from tests.upstreams.checkpoints import save_s3prl

TOLERANCE = 1e-4


def extraction(bench):
    model = transformers.Wav2Vec2Model.from_pretrained(hub_folder(*WAV2VEC2_960H))
    checkpoint = save_s3prl(model, bench.new_folder() / "base.pt", normalize=True)
    _, audio = standard_audio(bench.store, {"librispeech": bench.data / "LibriSpeech"})
    spec = ModelSpec(family="s3prl", checkpoint=local_checkpoint(checkpoint))
    profiled = bench.harness("profile", checkpoint, "--json", "--runtime=venv")
    macs = json.loads(profiled.output)["models"][0]["cost"]["upstream_macs"]
    job = ExtractJob(model=spec, audio=audio, form="raw")
    stored, plain, one_thread = bench.new_folder(), bench.new_folder(), bench.new_folder()
    rates = []

    def ours():
        nonlocal stored
        sample = bench.job(job, "s3prl")
        stored = sample.output.folder
        written = [file.stat().st_mtime for file in (stored / frames_file(0)).parent.iterdir()]
        sgemm = map(float, bench.baseline("s3prl", "sgemm_rates").output.split())
        rates.append([macs / (max(written) - min(written)), *sgemm])
        return sample

    def theirs(out=plain, *threads):
        for file in out.iterdir():
            file.unlink()
        return bench.baseline("s3prl", "s3prl_extract", checkpoint, audio.path, out, *threads)

    yield Race("extraction of a Base model, whole job", ours, theirs).run(bench.repeats)
    our_rates, *sgemm_rates = np.transpose(rates) / 1e9
    for library, sgemm in zip(("BLAS", "oneDNN"), sgemm_rates, strict=True):
        both = [spread(each, " GMAC/s") for each in (our_rates, sgemm)]
        yield [f"its rate beside {library}'s", *both, spread(100 * our_rates / sgemm, "%")]

    theirs(one_thread, 1)
    yield [
        "its difference from the baseline, then the baseline's own on one thread",
        _difference(plain, lambda index: torch.from_numpy(np.load(stored / frames_file(index)))),
        _difference(plain, lambda index: torch.load(one_thread / f"{index}.pt")),
        "",
    ]


def _difference(plain, states_of):
    largest, beyond, values = 0.0, 0, 0
    for file in plain.iterdir():
        difference = (states_of(int(file.stem)) - torch.load(file)).abs()
        largest = max(largest, difference.max().item())
        beyond += (difference > TOLERANCE).sum().item()
        values += difference.numel()
    return f"at most {largest:.1e}; {1e6 * beyond / values:.0f} in a million are over {TOLERANCE}"
