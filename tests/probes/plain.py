"""The protocol's recipe with no thought for speed: what the probes are tested and timed against.

It reads a file of raw float32 states for each utterance, normalises at every step, packs its
sequences and trains one rate at a time. It shares only the probes' random draws, their
vocabulary and their STFT sizes.
"""

import math
from itertools import permutations

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_sequence, pad_packed_sequence, pad_sequence

from harness.contract.base import RESULT_FILE
from harness.contract.features import POOLED_FILE, ExtractResult, frames_file
from harness.worker.audio import AudioSet
from harness.worker.heads.modules import framing
from harness.worker.probes.alphabets import English
from harness.worker.probes.batches import BatchOrder, Stream, generator, length_sorted_batches
from harness.worker.probes.specaugment import draw_augmentations


class ReferenceAdamW(torch.optim.Optimizer):
    def __init__(self, parameters, lr):
        super().__init__(parameters, {"lr": lr})

    @torch.no_grad()
    def step(self):
        (group,) = self.param_groups
        for parameter in group["params"]:
            if parameter.grad is None:
                continue
            state = self.state[parameter]
            if not state:
                state.update(step=0, mean=0 * parameter, square=0 * parameter)
            state["step"] += 1
            state["mean"].mul_(0.9).add_(parameter.grad, alpha=0.1)
            state["square"].mul_(0.999).addcmul_(parameter.grad, parameter.grad, value=0.001)
            size = group["lr"] * math.sqrt(1 - 0.999 ** state["step"]) / (1 - 0.9 ** state["step"])
            parameter.addcdiv_(state["mean"], state["square"].sqrt().add_(1e-7), value=-size)


def plain_augment(features, augmentation):
    def resize(part, frames):
        size = (frames, part.shape[1])
        return F.interpolate(part[None, None], size, mode="bicubic", align_corners=False)[0, 0]

    if augmentation.warp:
        pivot, moved = augmentation.warp
        rest = len(features) - moved
        features = torch.cat([resize(features[:pivot], moved), resize(features[pivot:], rest)])
    features = features.clone()
    for mask in augmentation.feature_masks:
        features[:, mask] = 0
    for mask in augmentation.time_masks:
        features[mask] = 0
    return features


def split_pooled_file(features, folder):
    """Write SID's features as the recipe keeps them, and return the folder for PlainProbe."""
    (folder / frames_file(0)).parent.mkdir(parents=True)
    for index, states in enumerate(np.load(features / POOLED_FILE)):
        np.save(folder / frames_file(index), states[:, None])
    return folder


class PlainProbe(nn.Module):
    """One trial of a job whose features are in the raw form, or for SID in `pooled_files`."""

    def __init__(self, job, seed, learning_rate, *, pooled_files=None, dropout=True):
        super().__init__()
        self.job, self.seed = job, seed
        self.folder = pooled_files or job.features.path
        self.extracted = ExtractResult.read(job.features.path / RESULT_FILE)
        self.positions = {each.id: i for i, each in enumerate(self.extracted.utterances)}
        self.audio = AudioSet(job.audio.path)
        self.speakers = sorted({each.label or "" for each in job.train + job.dev + job.test})
        self.stft = framing("se" if job.task == "se" else "ss", self.extracted.stride)
        self.rate = (0.2 if job.task == "asr" else 0.1) * dropout

        torch.manual_seed(seed)
        self.logits = nn.Parameter(torch.zeros(self.extracted.layers))
        width = self.extracted.width
        if job.task in ("asr", "sid"):
            self.projector, width = nn.Linear(width, 256), 256
        if job.task == "sid":
            self.output = nn.Linear(256, len(self.speakers))
        else:
            self.lstm = nn.LSTM(width, 256, 3, bidirectional=True, dropout=self.rate)
            sizes = {"asr": 32, "se": self.stft.bins, "ss": 2 * self.stft.bins}
            self.output = nn.Linear(512, sizes[job.task])
        optimiser = torch.optim.Adam if job.task in ("asr", "sid") else ReferenceAdamW
        self.optimiser = optimiser(self.parameters(), lr=learning_rate)

        lengths = [self.audio.by_id[each.id].samples for each in job.train]
        fixed = job.task == "asr" and length_sorted_batches(lengths, job.training.batch_size)
        self.schedule = BatchOrder(len(job.train), job.training, seed, fixed or None)

    def counterpart(self, name):
        """The parameter that stands for one of a harness head's."""
        if name.startswith("blstm."):
            _, direction, layer, kind = name.split(".")
            name = f"lstm.{kind[:-1]}{layer}{'_reverse' if direction == 'reverse' else ''}"
        return self.get_parameter(name)

    def take_weights(self, head):
        for name, parameter in head.named_parameters():
            self.counterpart(name).data.copy_(parameter.detach())

    def update(self, update):
        loss = self.backward(update)
        if torch.isfinite(nn.utils.clip_grad_norm_(self.parameters(), 1.0)):
            self.optimiser.step()
        return loss

    def backward(self, update):
        self.zero_grad()
        random, total = generator(self.seed, Stream.AUGMENTATION, update), 0.0
        for batch in self.schedule.batches(update):
            examples = [self.job.train[index] for index in batch]
            features = self.featurize(examples)
            if self.job.task == "asr":
                loss = self.asr_loss(examples, features, random)
            elif self.job.task == "sid":
                labels = torch.tensor([self.speakers.index(each.label) for each in examples])
                loss = F.cross_entropy(self.sid_logits(features), labels)
            else:
                loss = self.mask_loss(examples, features)
            (loss / self.job.training.accumulation).backward()
            total += loss.item() / self.job.training.accumulation
        return total

    def featurize(self, examples):
        files = [self.folder / frames_file(self.positions[each.id]) for each in examples]
        states = [torch.from_numpy(np.load(file)).transpose(0, 1) for file in files]
        padded = pad_sequence(states, batch_first=True)
        if len(self.logits) > 1:
            padded = F.layer_norm(padded, padded.shape[-1:]) * self.logits.softmax(0)[:, None]
        return [mixed[: len(each)] for mixed, each in zip(padded.sum(2), states, strict=True)]

    def recur(self, features):
        packed, _ = self.lstm(pack_sequence(features, enforce_sorted=False))
        return self.output(F.dropout(pad_packed_sequence(packed)[0], self.rate, self.training))

    def sid_logits(self, features):
        return self.output(self.projector(torch.stack(features)).mean(1))

    def asr_loss(self, examples, features, random):
        frames = [len(each) for each in features]
        augmentations = draw_augmentations(frames, self.extracted.width, random)
        augmented = map(plain_augment, features, augmentations)
        logits = self.recur([self.projector(each) for each in augmented])
        targets = [torch.tensor(English().encode(each.label)) for each in examples]
        lengths = [len(each) for each in targets]
        return F.ctc_loss(
            logits.log_softmax(-1), torch.cat(targets), frames, lengths, zero_infinity=True
        )

    def mask_loss(self, examples, features):
        spectra = [self.spectrum(each) for each in examples]
        fitted = []
        for each, spectrum in zip(features, spectra, strict=True):
            each = each.repeat_interleave(self.extracted.stride // self.stft.hop, dim=0)
            fitted.append(F.pad(each, (0, 0, 0, spectrum.shape[1] - len(each))))
        losses = []
        for masks, spectrum in zip(self.recur(fitted).sigmoid().unbind(1), spectra, strict=True):
            mixed, sources, frames = spectrum[0], spectrum[1:], spectrum.shape[1]
            predicted = torch.stack(masks[:frames].chunk(len(sources), -1)) * mixed.abs().log1p()
            if self.job.task == "se":
                losses.append((predicted - sources.abs().log1p()).abs().sum() / frames)
                continue
            target = (sources.abs() * (mixed.angle() - sources.angle()).cos().relu()).log1p()
            errors = [(predicted - target[[*p]]).square().sum() for p in permutations(range(2))]
            losses.append(min(errors) / (2 * frames))
        return torch.stack(losses).mean()

    def spectrum(self, example):
        """[tracks, frames, bins]"""
        fft, window, hop = self.stft.fft, self.stft.window, self.stft.hop
        tracks = F.pad(self.audio.tracks(self.audio.by_id[example.id]), (fft // 2, fft // 2))
        hann = F.pad(torch.hann_window(window), ((fft - window) // 2,) * 2)
        return torch.fft.rfft(tracks.unfold(1, fft, hop) * hann)
