"""Real speech, cut to any number of clips of any length."""

import numpy as np
import soundfile

RATE = 16_000


def write_clips(bench, count, shortest, longest):
    """A folder for each of two classes, with lengths in seconds. No two clips are alike."""
    files = sorted((bench.data / "LibriSpeech").rglob("*.flac"))
    speech = np.concatenate([soundfile.read(file, dtype="int16")[0] for file in files])
    random, folder = np.random.default_rng(count), bench.new_folder()
    starts = random.choice(len(speech) - int(longest * RATE), count, replace=False)
    middle = np.median(starts)
    for start in starts:
        clip = speech[start : start + int(random.uniform(shortest, longest) * RATE)]
        (label := folder / ("early" if start < middle else "late")).mkdir(exist_ok=True)
        soundfile.write(label / f"{start}.flac", clip, RATE)
    return folder
