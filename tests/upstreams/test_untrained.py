"""An adapter's weights are marked when they are still random, and only then."""

from textwrap import dedent, indent

import pytest
import torch

from harness.contract.model import Checkpoint
from tests.upstreams.models import adapter_spec, as_input, load, noise

SOURCE = """
import copy
from safetensors.torch import load_file
from torch import nn

class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.front, self.block = nn.Linear(160, 8), nn.Linear(8, 8)

    def forward(self, waveform):
        first = self.front(waveform.unfold(1, 160, 160))
        return [first, self.block(first)]

def build(checkpoint=None):
    model = Model()
{body}
    return model
"""
QUANTISE = "model = torch.ao.quantization.quantize_dynamic(model, {nn.Linear})"
LOAD = "model.load_state_dict(torch.load(checkpoint))"


@pytest.fixture
def loading(tmp_path):
    torch.manual_seed(0)
    layers = {"front": torch.nn.Linear(160, 8), "block": torch.nn.Linear(8, 8)}
    weights = tmp_path / "weights.pt"
    torch.save(torch.nn.ModuleDict(layers).state_dict(), weights)

    def of(body, *, given=True):
        source = SOURCE.format(body=indent(dedent(body), "    "))
        checkpoint = Checkpoint(file=as_input(weights)) if given else None
        spec = adapter_spec(tmp_path / "code", source, checkpoint=checkpoint)
        if "own.pt" in body:
            (tmp_path / "code" / "own.pt").write_bytes(weights.read_bytes())
        return load(spec).loading

    return of


@pytest.mark.parametrize(
    "body",
    [
        "",
        "torch.manual_seed(0); model = Model()",
        "model = copy.deepcopy(model).double().float()",
        "model = torch.jit.script(model)",
        "model = torch.jit.trace(model, torch.zeros(1, 320), strict=False)",
        "model = model.to('meta').to_empty(device='cpu')",
        QUANTISE,
    ],
)
def test_weights_that_come_from_no_file_are_untrained(body, loading):
    found = loading(body, given=False)
    assert found.untrained
    assert "loads no weights" in found.remarks[0]


@pytest.mark.parametrize(
    ("body", "remark"),
    [
        ("", "was not seen to open it"),
        ("torch.load(checkpoint)", "left 1,360 of 1,360 parameters"),
        ("torch.load(checkpoint); model = copy.deepcopy(model)", "left 1,360 of"),
        ("model.load_state_dict({'model': torch.load(checkpoint)}, strict=False)", "left 1,360 of"),
        (f"{LOAD}; model.block = nn.Linear(8, 8)", r"left 72 of 1,360 parameters"),
        (f"{LOAD}; nn.init.trunc_normal_(model.front.weight)", "(front.weight)"),
        (f"{LOAD}; nn.init.orthogonal_(model.block.weight)", "(block.weight)"),
    ],
)
def test_a_checkpoint_that_is_not_loaded_whole_leaves_them_untrained(body, remark, loading):
    found = loading(body)
    assert found.untrained
    assert remark in found.remarks[-1]


@pytest.mark.parametrize(
    "body",
    [
        LOAD,
        LOAD.replace("))", "), assign=True)"),
        f"{LOAD}; {QUANTISE}",
        f"{LOAD}; model = torch.jit.script(model)",
        f"{LOAD}; model.unused_head = nn.Linear(8, 5000)",
        """
        stored = torch.load(checkpoint)
        with torch.inference_mode():
            for name, each in model.state_dict().items():
                for half, source in zip(each.chunk(2), stored[name].chunk(2)):
                    half.copy_(source.type_as(each))
        """,
        """
        for name, each in model.named_parameters():
            each.data = torch.load(checkpoint)[name]
        """,
    ],
)
def test_loaded_weights_are_not_marked(body, loading):
    found = loading(body)
    assert (found.untrained, found.remarks) == (False, [])


@pytest.mark.parametrize(
    "body",
    [
        "model.load_state_dict(torch.load('own.pt'))",
        "for each in model.parameters(): nn.init.constant_(each, 0.5)",
    ],
)
def test_an_adapter_may_load_or_design_its_weights_itself(body, loading):
    assert not loading(body, given=False).untrained


@pytest.mark.parametrize("grad", [True, False])
@pytest.mark.parametrize(
    "capture",
    [
        "torch.jit.trace(model, example, strict=False, check_trace=False)",
        "torch.jit.freeze(torch.jit.trace(model, example, strict=False, check_trace=False))",
        "torch.jit.script(model)",
        "torch.fx.symbolic_trace(model)",
    ],
)
def test_following_the_draws_leaves_a_captured_model_as_it_is(capture, grad, tmp_path):
    source = f"""
    from torch import nn

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.front = nn.Sequential(
                nn.Conv1d(1, 8, 400, 320), nn.GroupNorm(2, 8), nn.ConvTranspose1d(8, 8, 1)
            )
            self.lstm = nn.LSTM(8, 8, batch_first=True)
            self.block = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)

        def forward(self, waveform):
            first = self.front(waveform.unsqueeze(1)).transpose(1, 2)
            return [first, self.block(self.lstm(first)[0])]

    def build():
        model, example = Model().eval(), torch.zeros(1, 6000)
        with torch.set_grad_enabled({grad}):
            return {capture}
    """
    followed = load(adapter_spec(tmp_path, source), noise(9000))
    # A declared control is built unobserved.
    plain = load(adapter_spec(tmp_path, source, random_weights=True), noise(9000))
    assert torch.equal(followed.states, plain.states)
    assert followed.loading.untrained
