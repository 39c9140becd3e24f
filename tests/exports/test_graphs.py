"""The graphs of small models, against their probes' answers on the stored features."""

import shutil
import sys

import numpy as np
import onnx
import pytest
import soundfile
import torch

from harness.contract.export import INPUT, ONNX_FILE, OUTPUT, check_file
from harness.corpora.decode import decode
from harness.errors import HarnessError
from harness.pipeline.exports.answers import DECODINGS
from harness.pipeline.exports.description import DESCRIPTION_FILE, Description
from harness.pipeline.exports.graph import Graph, require_own_answers
from harness.pipeline.exports.readme import readme
from harness.worker.export import graphs
from tests.exports.made import LENGTHS, make_export, run_readme, sound
from tests.upstreams import checkpoints
from tests.upstreams.encoders import CASES, edit
from tests.upstreams.models import adapter_spec, file_spec, folder_spec
from tests.upstreams.remote import interpreter

ADAPTER = """
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.front = torch.nn.Conv1d(1, 24, 400, 320)
        self.block = torch.nn.LSTM(24, 12, batch_first=True, bidirectional=True)

    def forward(self, waveform):
        {line}
        first = self.front(waveform[:, None]).mT.abs()
        return [first, self.block(first)[0]]

def build():
    return Model()
"""


@pytest.fixture(autouse=True)
def _as_in_a_new_worker(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)
    torch.set_flush_denormal(False)


def checked_lengths(folder, result):
    require_own_answers(folder, result.checks)
    return {np.load(folder / check_file(n))[INPUT].size for n in range(result.checks)}


def test_wav2vec2_holds_no_later_block_and_no_path_and_a_wrong_score_is_noticed(tmp_path):
    model = checkpoints.tiny_model(num_hidden_layers=3)
    spec = folder_spec(checkpoints.save_transformers(model, tmp_path / "model", normalize=True))
    folder, result = make_export(tmp_path, spec, state=1)
    assert {min(LENGTHS), max(LENGTHS)} < checked_lengths(folder, result)
    assert result.classes == ["0", "1", "2"]

    content = (folder / ONNX_FILE).read_bytes()
    biases = [block.feed_forward.output_dense.bias for block in model.encoder.layers]
    assert [each.detach().numpy().tobytes() in content for each in biases] == [True, False, False]
    assert b".py" not in content
    onnx.checker.check_model(content, full_check=True)

    check = dict(np.load(folder / check_file(3)))
    np.savez(folder / check_file(3), **check | {OUTPUT: 1.05 * check[OUTPUT]})
    with pytest.raises(HarnessError, match="not the probe's own"):
        require_own_answers(folder, result.checks)


@pytest.mark.parametrize("unpadded", [False, True])
def test_whisper_takes_several_windows_and_large_weights_lie_beside_it(
    tmp_path, monkeypatch, unpadded
):
    monkeypatch.setattr(graphs, "_MOST_BYTES_INSIDE", 0)
    saved = CASES["whisper"].save(tmp_path / "model")
    edit(saved / "preprocessor_config.json", dither=0, n_fft=200)
    folder, result = make_export(tmp_path, folder_spec(saved, unpadded=unpadded), state=1)
    # A window is 2 s.
    assert max(checked_lengths(folder, result)) > 32_000
    moved = shutil.move(folder, tmp_path / "moved")
    assert (moved / f"{ONNX_FILE}.data").stat().st_size > 10_000
    for samples in (32_000, 32_001, 96_000):
        assert np.exp(Graph(moved).scores(np.ones(samples, "f"))).sum() == pytest.approx(1)


def test_fairseq(tmp_path, family_python):
    file = checkpoints.save_fairseq(checkpoints.tiny_model(), tmp_path / "model.pt", normalize=True)
    with interpreter(family_python("fairseq")) as call:
        folder, result = call(make_export, tmp_path, file_spec("fairseq", file), state=2)
    assert max(LENGTHS) in checked_lengths(folder, result)


@pytest.mark.parametrize(("kind", "width"), [("regression", 1), ("verification", 24)])
def test_a_recurrent_adapter_gives_numbers_as_the_readme_says(tmp_path, kind, width):
    spec = adapter_spec(tmp_path / "adapter", ADAPTER.format(line=""))
    folder, result = make_export(tmp_path, spec, state=1, kind=kind)
    assert max(LENGTHS) in checked_lengths(folder, result)
    about = Description.model_construct(
        task="t", kind=kind, model="m", state=1, clips=8, cautions=[]
    )
    (folder / DESCRIPTION_FILE).write_text("{}")
    soundfile.write(folder / "clip.wav", sound(7777)[0], 16_000)
    scores = Graph(folder).scores(decode(folder / "clip.wav"))
    answer, confidence = DECODINGS[kind].answer(scores, about)
    assert (np.size(answer), confidence) == (width, None)
    printed = list(map(float, run_readme(folder, readme(about))))
    assert printed == pytest.approx(np.ravel(answer), abs=1e-5)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("if waveform.max() > 1: waveform = waveform / 2", r"at mine\.py:10, where .* values"),
        ("waveform = waveform[:, : int(waveform.shape[1])]", "length into a fixed number"),
        # Longer than any of the task's clips.
        ("if waveform.shape[1] > 81_000: waveform = waveform[:, :81_000]", r"own for 7\.\d+ s"),
    ],
)
def test_a_model_whose_steps_vary_is_refused(tmp_path, line, cause):
    spec = adapter_spec(tmp_path / "adapter", ADAPTER.format(line=line))
    with pytest.raises(HarnessError, match=cause):
        checked_lengths(*make_export(tmp_path, spec, state=0))


def test_an_environment_without_the_exporter_is_told_what_to_add(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    with pytest.raises(HarnessError, match="lacks onnxscript"):
        make_export(tmp_path, adapter_spec(tmp_path / "adapter", ADAPTER.format(line="")), state=0)
