"""An export's README."""

from harness.pipeline.exports.answers import DECODINGS
from harness.pipeline.exports.description import Description
from harness.report.escaping import markdown

_TEXT = """\
# {task}

{model} up to state {state}, with a linear probe fitted on {clips:,} clips. model.json says where it
came from, and how well such probes did on clips that they had not seen.{cautions}

- The input `waveform` is float32 `[1, samples]`: mono at 16 kHz, with full scale at 1.
- The output `scores` is {output}.

In this folder, after `pip install onnxruntime numpy`:

```python
import json
import wave

import numpy as np
import onnxruntime

with wave.open("clip.wav") as clip:
    assert clip.getparams()[:3] == (1, 2, 16000), "Give mono 16-bit audio at 16 kHz."
    samples = np.frombuffer(clip.readframes(clip.getnframes()), "<i2")
with open("model.json", encoding="utf-8") as file:
    about = json.load(file)

session = onnxruntime.InferenceSession("model.onnx")
scores = session.run(["scores"], {{"waveform": samples[None] / np.float32(32768)}})[0][0]
{lines}
```

With minisuperb-eval, `harness predict . AUDIO...` takes files and folders in any audio format.
"""


def readme(about: Description) -> str:
    return _TEXT.format(
        task=markdown(about.task),
        model=markdown(about.model),
        state=about.state,
        clips=about.clips,
        cautions="".join(f"\n\n**{markdown(each)}**" for each in about.cautions),
        output=DECODINGS[about.kind].output,
        lines=DECODINGS[about.kind].lines,
    )
