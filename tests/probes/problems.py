"""Small made-up problems, stored as the host and the extraction stage would leave them."""

from dataclasses import dataclass

import numpy as np
import torch

from harness.contract.audio import INDEX_FILE, SAMPLES_FILE, AudioIndex, Utterance
from harness.contract.base import RESULT_FILE, Input
from harness.contract.features import POOLED_FILE, ExtractResult, UtteranceFeatures, frames_file
from harness.contract.probes import Example, ProbeJob, Training
from harness.tasks.benchmark import PAPER_TASKS
from harness.tasks.metrics import METRICS
from harness.worker.heads.featurizer import normalise
from harness.worker.probes.stage import probe

accuracy, word_error_rate = METRICS["accuracy"].value, METRICS["wer"].value

LAYERS, WIDTH = 3, 16
# What `quick` sets for recognition, besides the numbers.
FAST = {
    "fast_start": True,
    "warm_up": 0.1,
    "layer_rate_factor": 20,
    "specaugment": False,
    "break_ties": True,
}
# The one state that tells anything. The others are noise.
TELLING_LAYER = 1


@dataclass
class Clip:
    states: np.ndarray  # [layers, frames, width]
    tracks: np.ndarray  # [tracks, samples]
    label: str | None = None


def store_job(folder, task, train, dev, test, *, form="normalised", stride=320, **options):
    """Options are the job's own settings, and any of its training numbers."""
    clips = [*train, *dev, *test]
    examples = [Example(id=f"u{index}", label=clip.label) for index, clip in enumerate(clips)]
    job = {
        key: options.pop(key) for key in ("seeds", "device", "states", "spelling") if key in options
    }
    training = {"updates": 2, "batch_size": 4, "evaluate_every": 1000, "learning_rates": [1e-3]}
    return ProbeJob(
        task=task,
        kind=PAPER_TASKS[task].kind,
        metric=PAPER_TASKS[task].metrics("trained")[0],
        features=_store_features(folder / "features", clips, form, stride),
        audio=_store_audio(folder / "audio", clips),
        train=examples[: len(train)],
        dev=examples[len(train) : len(train) + len(dev)],
        test=examples[len(train) + len(dev) :],
        training=Training(**training | options),
        **{"seeds": [1]} | job,
    )


def _store_audio(folder, clips):
    folder.mkdir(parents=True)
    utterances, offset = [], 0
    with (folder / SAMPLES_FILE).open("wb") as file:
        for index, clip in enumerate(clips):
            tracks, samples = clip.tracks.shape
            utterances.append(
                Utterance(id=f"u{index}", samples=samples, offset=offset, tracks=tracks, sha256="")
            )
            clip.tracks.astype("<f4").tofile(file)
            offset += clip.tracks.size
    AudioIndex(utterances=utterances).write(folder / INDEX_FILE)
    return Input(path=folder, sha256="audio")


def _store_features(folder, clips, form, stride):
    (folder / frames_file(0)).parent.mkdir(parents=True)
    for index, clip in enumerate(clips if form != "pooled" else []):
        states = torch.from_numpy(clip.states).float()
        stored = normalise(states).half() if form == "normalised" else states
        np.save(folder / frames_file(index), stored.numpy())
    np.save(folder / POOLED_FILE, np.stack([clip.states.mean(1) for clip in clips]).astype("f4"))
    layers, _, width = clips[0].states.shape
    utterances = [
        UtteranceFeatures(id=f"u{index}", frames=clip.states.shape[1], sha256="")
        for index, clip in enumerate(clips)
    ]
    shape = {"layers": layers, "width": width, "stride": stride}
    result = ExtractResult(form=form, normalize=False, utterances=utterances, sha256="", **shape)
    result.write(folder / RESULT_FILE)
    return Input(path=folder, sha256="features")


def noise_clip(random, tracks, *, layers=LAYERS, width=WIDTH, stride=320, label=None):
    """The given tracks, with states that mean nothing."""
    tracks = np.asarray(tracks)
    frames = (tracks.shape[1] - 400) // stride + 1
    return Clip(random.normal(size=(layers, frames, width)), tracks, label)


def bursts(random, samples):
    """Noise that swells and fades as speech does, so that PESQ and STOI accept it."""
    envelope = np.sin(np.linspace(0, np.pi, samples)) ** 2
    return 0.1 * envelope * random.normal(size=samples)


def band(signal, low, high):
    """The part of a signal between two frequencies, in Hz."""
    frequencies = np.fft.rfftfreq(len(signal), 1 / 16_000)
    kept = (low <= frequencies) & (frequencies < high)
    return np.fft.irfft(np.fft.rfft(signal) * kept, len(signal))


def make_clip(task, random, *, samples=None, **shape):
    """One that a probe can learn from."""
    samples = samples or int(random.integers(4200, 5200))
    low, high = band(bursts(random, samples), 100, 2000), band(bursts(random, samples), 3000, 8000)
    if task == "se":  # The noise has a band of its own.
        return noise_clip(random, [low + high, low], **shape)
    if task == "ss":  # So has each source, and they come in either order.
        return noise_clip(random, [low + high, *random.permutation([low, high])], **shape)
    clip = noise_clip(random, [low], **shape)
    answer = int(random.integers(4))  # The telling state points at the label.
    clip.label = "etao"[answer] if task == "asr" else f"speaker {answer}"
    telling = clip.states[min(TELLING_LAYER, len(clip.states) - 1)]
    telling[:, answer::4] += 3
    return clip


def make_job(
    folder, task, *, sizes=(10, 3, 3), samples=None, layers=LAYERS, width=WIDTH, **options
):
    random = np.random.default_rng(0)
    shape = {"layers": layers, "width": width, "stride": options.get("stride", 320)}
    splits = [[make_clip(task, random, samples=samples, **shape) for _ in range(n)] for n in sizes]
    return store_job(folder, task, *splits, **options)


def run_probe(job, folder):
    folder.mkdir(exist_ok=True)
    return probe(job, folder)
