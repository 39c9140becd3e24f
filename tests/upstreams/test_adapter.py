import pytest
import torch

from harness.contract.model import Checkpoint
from harness.errors import InputError
from harness.worker.upstreams.load import load_upstream
from tests.upstreams.models import adapter_spec, as_input, folder_checkpoint, load, noise
from tests.upstreams.test_torch_file import MakesAFolder


def returning(expression):
    """An adapter whose forward evaluates the expression on `x`, [1, frames, 160]."""
    return f"""
    class Model(torch.nn.Module):
        def forward(self, waveform):
            x = waveform.unfold(1, 160, 160)
            return {expression}

    def build():
        return Model()
    """


def test_options_checkpoint_and_neighbouring_files_reach_the_function(tmp_path):
    source = """
    from my_neighbour import Model

    def build(gain, checkpoint):
        return Model(gain * torch.load(checkpoint) * float(open("third.txt").read()))
    """
    torch.save(torch.tensor(3.0), tmp_path / "weights.pt")
    checkpoint = Checkpoint(file=as_input(tmp_path / "weights.pt"))
    spec = adapter_spec(tmp_path / "code", source, options={"gain": 2}, checkpoint=checkpoint)
    (tmp_path / "code" / "third.txt").write_text("5")
    (tmp_path / "code" / "my_neighbour.py").write_text(
        "import torch\n"
        "class Model(torch.nn.Module):\n"
        "    def __init__(self, gain): super().__init__(); self.gain = gain\n"
        "    def forward(self, waveform): return [self.gain * waveform[..., None]]\n"
    )
    loaded = load(spec)
    assert loaded.has_weights
    assert torch.equal(loaded.states, 30 * noise()[..., None])


def test_a_folder_of_weights_arrives_as_a_folder(tmp_path):
    (tmp_path / "weights").mkdir()
    (tmp_path / "weights" / "width.txt").write_text("7")
    source = """
    def build(checkpoint):
        return torch.nn.Linear(1, int((checkpoint / "width.txt").read_text()))
    """
    spec = adapter_spec(tmp_path, source, checkpoint=folder_checkpoint(tmp_path / "weights"))
    assert load_upstream(spec, weights=True).model.out_features == 7


def test_eval_mode_is_forced(tmp_path):
    source = """
    class Model(torch.nn.Dropout):
        def train(self, mode=True):
            return super().train(True)

        def forward(self, waveform):
            x = waveform[..., None]
            return [super().forward(x)] * (1 if self.training else 2)

    def build():
        return Model().train()
    """
    upstream = load_upstream(adapter_spec(tmp_path, source), weights=True).train()
    assert torch.equal(torch.cat(upstream(noise())), noise()[..., None].repeat(2, 1, 1))


def test_normalisation_is_applied_when_the_manifest_asks(tmp_path):
    states = load(adapter_spec(tmp_path, returning("[x]"), normalize=True), noise(6400)).states
    assert (states.mean(), states.std()) == pytest.approx((0, 1), abs=1e-3)


def test_a_plain_torch_load_runs_no_code(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    torch.save(MakesAFolder(tmp_path / "ran"), tmp_path / "weights.pt")
    checkpoint = Checkpoint(file=as_input(tmp_path / "weights.pt"))
    source = "def build(checkpoint): return torch.load(checkpoint)"
    with pytest.raises(InputError, match="cannot run code") as raised:
        load(adapter_spec(tmp_path, source, checkpoint=checkpoint))
    assert "weights_only" not in str(raised.value)
    assert not (tmp_path / "ran").exists()


def test_a_lack_of_memory_is_not_blamed_on_the_adapter(tmp_path):
    with pytest.raises(RuntimeError, match="allocate memory"):
        load(adapter_spec(tmp_path, returning("torch.empty(2**55)")))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def built(): pass", "no function 'build'. Did you mean 'built'"),
        ("def build(:", r"mine\.py \(SyntaxError.*line 2"),
        ("import no_such_library", r"mine\.py:2.*no_such_library.*requirements file"),
        ("def build(): open('absent.txt')", "under `files`"),
        ("def build(width): pass", "missing a required argument: 'width'"),
        ("def build(): return {}", "returned a dict. It must return a torch.nn.Module"),
        (returning("x"), "returned a Tensor"),
        (returning("[]"), "returned no states"),
        (returning("([x], None)"), "state 0 is a list"),
        (returning("[x, x[0]]"), r"state 1 is torch.float32 \[37, 160\]"),
        (returning("[x, x[..., :3]]"), r"different widths: \[160, 3\]"),
        (returning("[x, x[:, :3]]"), r"different frame counts: \[37, 3\]"),
        (returning("1 / 0"), r"failed at mine\.py:6 \(ZeroDivisionError"),
    ],
)
def test_a_faulty_adapter_is_explained(source, message, tmp_path):
    with pytest.raises(InputError, match=message):
        load(adapter_spec(tmp_path, source))


CACHING = """
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = torch.nn.ModuleList(torch.nn.Linear(160, 160) for _ in range(2))
        self.table = None

    def forward(self, waveform):
        if self.table is None:
            self.table = torch.arange(160.0, device=waveform.device)
        states = [waveform.unfold(1, 160, 160) + self.table]
        for block in self.blocks:
            states.append(block(states[-1]))
        return states

def build():
    return Model()
"""


def test_a_model_is_on_the_job_s_device_before_any_pass(tmp_path, monkeypatch):
    """torch's device without values stands in for a GPU."""
    monkeypatch.setattr(torch, "equal", lambda *_: True)
    upstream = load_upstream(adapter_spec(tmp_path, CACHING, depth=1), weights=True, device="meta")
    assert [state.is_meta for state in upstream(noise().to("meta"))] == [True, True]
    assert upstream.loading.untrained


def test_a_builder_that_chose_a_gpu_is_brought_back_to_count(tmp_path):
    source = """
    class Model(torch.nn.Module):
        place = "cuda"

        def to(self, device):
            self.place = device

        def forward(self, waveform):
            return [waveform[..., None].to(self.place)]

    def build():
        return Model()
    """
    assert load(adapter_spec(tmp_path, source)).states.is_cpu
