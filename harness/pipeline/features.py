"""`harness features`: a model's hidden states, under the recordings' own names."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np
from numpy.typing import NDArray

from harness.archive.run_folder import write_folder
from harness.basics.paths import user_path
from harness.basics.terminal import say
from harness.contract.base import RESULT_FILE
from harness.contract.features import ExtractResult, frames_file
from harness.corpora.folders import existing_folder
from harness.corpora.profiling_audio import own_recordings
from harness.errors import InputError
from harness.models.model import Model
from harness.pipeline.counting import measure
from harness.pipeline.dispatch import Dispatcher
from harness.pipeline.evaluation import Evaluation
from harness.pipeline.plan import Plan, outline
from harness.pipeline.request import FeaturesRequest, Request, as_request
from harness.pipeline.run import dispatching, ready

INDEX_FILE = "features.json"


@dataclass(frozen=True)
class Features(Mapping[str, NDArray[np.float32]]):
    """By a recording's path inside the audio folder: float32 [states, frames, width]."""

    # Each is read when it is asked for.
    files: Mapping[str, Path]
    # In samples at 16 kHz.
    stride: int
    random_weights: bool

    def __getitem__(self, recording: str) -> NDArray[np.float32]:
        states: NDArray[np.float32] = np.load(self.files[recording])
        return states

    def __iter__(self) -> Iterator[str]:
        return iter(self.files)

    def __len__(self) -> int:
        return len(self.files)


def features(request: FeaturesRequest) -> Features:
    asked = outline("run", run_request(request))
    with dispatching(asked.request) as dispatcher:
        plan, (model, *others) = ready(asked, dispatcher)
        if others or not isinstance(model, Model):
            raise InputError("Features are written for one model at a time.", "Name just one.")
        return features_of(Evaluation(model), plan, request, dispatcher)


def run_request(request: FeaturesRequest) -> Request:
    return as_request(request, strict=True, include_private=True)


def features_of(
    evaluation: Evaluation, plan: Plan, request: FeaturesRequest, dispatcher: Dispatcher
) -> Features:
    (evaluation,) = dispatcher.apply(partial(measure, plan), [evaluation])
    if evaluation.error:
        raise evaluation.error
    folder = dispatcher.executor.store.path("extract", evaluation.jobs[-1].key)
    stored = ExtractResult.read(folder / RESULT_FILE)
    audio = existing_folder(Path(request.audio), "--audio")
    names = {
        id: path.relative_to(audio).as_posix()
        for id, path in own_recordings(audio, named=True).items()
    }
    files = {names[u.id]: folder / frames_file(i) for i, u in enumerate(stored.utterances)}
    if request.out:
        files = _copied(files, stored, evaluation, user_path(request.out))
    for remark in ["Its weights are untrained."] * evaluation.is_untrained + stored.loading.remarks:
        say(f"{evaluation.name}: {remark}", "yellow")
    return Features(files, stored.stride, evaluation.is_untrained)


def _copied(
    files: dict[str, Path], stored: ExtractResult, evaluation: Evaluation, out: Path
) -> dict[str, Path]:
    stems = {name: str(PurePosixPath(name).with_suffix("")) for name in files}
    uses = Counter(stem.casefold() for stem in (*stems.values(), *files))
    # a.wav and a.flac keep their extensions.
    names = {
        name: f"{stem if uses[stem.casefold()] == 1 else name}.npy" for name, stem in stems.items()
    }
    index = {
        "model": evaluation.name,
        "random_weights": evaluation.is_untrained,
        **stored.model_dump(include={"layers", "width", "stride", "normalize", "sha256"}),
        "remarks": stored.loading.remarks,
        "files": names,
    }
    contents: dict[str, bytes | Path] = {names[name]: file for name, file in files.items()}
    write_folder(out, contents | {INDEX_FILE: json.dumps(index, indent=1).encode()})
    return {name: out / names[name] for name in files}
