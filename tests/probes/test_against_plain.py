"""The fast code gives what the plain recipe gives."""

import pytest
import torch
from torch.nn.utils import parameters_to_vector
from torch.nn.utils.rnn import pad_sequence
from torch.testing import assert_close

from harness.worker.probes.adam import Adam
from harness.worker.probes.learner import Setting
from harness.worker.probes.sequence import SequenceLearner
from harness.worker.probes.sid import SidLearner
from harness.worker.probes.stage import SEQUENCE_TASKS
from harness.worker.probes.stored import Stored
from tests.probes.plain import PlainProbe, ReferenceAdamW, split_pooled_file
from tests.probes.problems import make_job, run_probe


def learner_of(job):
    learner = SequenceLearner(SEQUENCE_TASKS[job.task](job, Stored(job)), Setting(1, 1e-3))
    learner.head.blstm.dropout = 0.0
    return learner


def relative_error(found, expected):
    return ((found - expected).norm() / expected.norm()).item()


@pytest.mark.parametrize(
    ("task", "layers", "stride"),
    [("asr", 3, 80), ("asr", 1, 80), ("se", 3, 320), ("se", 1, 160), ("ss", 3, 320)],
)
def test_loss_and_gradients_equal_the_plain_recipes(tmp_path, task, layers, stride):
    shape = {"layers": layers, "stride": stride, "width": 200}
    job = make_job(
        tmp_path, task, form="raw", batch_size=3, accumulation=2, sizes=(5, 1, 1), **shape
    )
    learner, plain = learner_of(job), PlainProbe(job, 1, 1e-3, dropout=False)
    plain.take_weights(learner.head)
    expected = [plain.counterpart(name) for name, _ in learner.head.named_parameters()]
    if layers > 1:
        for logits in (plain.logits, learner.featurizer.logits):
            logits.data.copy_(torch.tensor([0.5, -1.0, 0.2]))
        expected.insert(0, plain.logits)

    ((gradient,),) = learner.gradients(range(1))

    assert gradient.loss == pytest.approx(plain.backward(0), rel=1e-5)
    for found, parameter in zip(gradient.tensors, expected, strict=True):
        assert relative_error(found, parameter.grad) < 2e-4


def test_training_drops_the_protocols_share_afresh_at_each_update(tmp_path):
    job = make_job(tmp_path, "se", sizes=(1, 1, 1))
    learner = SequenceLearner(SEQUENCE_TASKS["se"](job, Stored(job)), Setting(1, 1e-3))
    seen = []
    learner.head.output.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].detach()))

    list(learner.gradients(range(2)))
    learner.evaluate(0, job.train, lambda _: None, dev=True)

    first, second, evaluated = seen
    assert (first == 0).float().mean() == pytest.approx(0.1, abs=0.01)
    assert not torch.equal(first == 0, second == 0)
    assert evaluated.all()
    assert (first * evaluated).sum() / evaluated.square().sum() == pytest.approx(1, abs=0.03)


def test_padded_head_equals_a_packed_bidirectional_lstm_whatever_the_padding_holds(tmp_path):
    job = make_job(tmp_path, "ss", form="raw")
    head, plain = learner_of(job).head, PlainProbe(job, 1, 1e-3, dropout=False)
    plain.take_weights(head)
    lengths = [3, 9, 1, 6]
    features = [torch.randn(length, 16) for length in lengths]

    found = head(pad_sequence(features, padding_value=50), torch.tensor(lengths)).flatten(2)

    expected = plain.recur(features).sigmoid()
    for index, length in enumerate(lengths):
        assert_close(found[:length, index], expected[:length, index])
        assert_close(head(features[index][:, None]).flatten(1), expected[:length, index])


def test_float16_features_give_nearly_the_gradient_of_float32_ones(tmp_path):
    gradients = []
    for form in ("raw", "normalised"):
        ((gradient,),) = learner_of(make_job(tmp_path / form, "ss", form=form)).gradients(range(1))
        gradients.append(parameters_to_vector(gradient.tensors))
    assert 0 < relative_error(*gradients) < 1e-3


@pytest.mark.parametrize(("layers", "onednn"), [(1, True), (3, True), (3, False)])
def test_each_trial_of_a_sid_sweep_trains_as_it_would_alone(tmp_path, monkeypatch, layers, onednn):
    monkeypatch.setattr(onednn, "HAS_ONEDNN", onednn and onednn.HAS_ONEDNN)
    # Ten utterances in fours end each epoch with a short batch.
    job = make_job(tmp_path, "sid", layers=layers, form="pooled", accumulation=2)
    files = split_pooled_file(job.features.path, tmp_path / "files")
    learner = SidLearner(job, Stored(job), seed=2, rates=[1e-4, 1e-3, 1e-2])
    settings = learner.settings
    plains = [PlainProbe(job, s.seed, s.learning_rate, pooled_files=files) for s in settings]
    optimisers = [
        Adam(learner.parameters(i), s.learning_rate, "sid") for i, s in enumerate(settings)
    ]
    norms = []

    for update, gradients in enumerate(learner.gradients(range(8))):
        for gradient, optimiser, plain in zip(gradients, optimisers, plains, strict=True):
            norms.append(parameters_to_vector(gradient.tensors).norm())
            optimiser.step(gradient.tensors, update)
            assert gradient.loss == pytest.approx(plain.update(update), rel=1e-3, abs=1e-5)

    assert min(norms) < 1 < max(norms), "some updates should be clipped and some not"
    for trial, plain in enumerate(plains):
        expected = parameters_to_vector(plain.parameters())
        assert relative_error(parameters_to_vector(learner.parameters(trial)), expected) < 1e-3


@pytest.mark.parametrize("batch_size", [1, 4])
def test_sid_s_written_out_gradient_is_autograd_s(tmp_path, batch_size):
    job = make_job(tmp_path, "sid", form="pooled", batch_size=batch_size, accumulation=batch_size)
    files = split_pooled_file(job.features.path, tmp_path / "files")
    learner = SidLearner(job, Stored(job), seed=1, rates=[1e-3])
    plain = PlainProbe(job, 1, 1e-3, pooled_files=files)
    for logits in (plain.logits, learner.parameters(0)[0]):
        logits.data.copy_(torch.tensor([0.5, -1.0, 0.2]))

    ((gradient,),) = learner.gradients(range(1))

    assert gradient.loss == pytest.approx(plain.backward(0), rel=1e-5)
    for found, parameter in zip(gradient.tensors, plain.parameters(), strict=True):
        assert relative_error(found, parameter.grad) < 1e-5


def test_the_sid_stage_gives_the_plain_recipes_curve_weights_and_guesses(tmp_path):
    job = make_job(tmp_path, "sid", form="pooled", sizes=(10, 3, 20), updates=3)
    files = split_pooled_file(job.features.path, tmp_path / "files")
    plain = PlainProbe(job, 1, 1e-3, pooled_files=files)
    losses = [plain.update(update) for update in range(3)]
    guesses = plain.sid_logits(plain.featurize(job.test)).argmax(-1)

    (trial,) = run_probe(job, tmp_path / "run").trials

    assert [point.train_loss for point in trial.curve] == pytest.approx([sum(losses) / 3])
    assert trial.layer_weights == pytest.approx(plain.logits.softmax(0).tolist())
    assert [each.hypothesis for each in trial.outputs] == [plain.speakers[i] for i in guesses]


@pytest.mark.parametrize("scale", [1e-7, 0.01, 100])
@pytest.mark.parametrize(("task", "kind"), [("asr", torch.optim.Adam), ("se", ReferenceAdamW)])
def test_optimiser_steps_as_the_protocols_does(task, kind, scale):
    torch.manual_seed(0)
    ours = [torch.zeros(5, 7), torch.zeros(3)]
    theirs = [each.clone().requires_grad_() for each in ours]
    optimiser, reference = Adam(ours, 0.01, task), kind(theirs, lr=0.01)
    for step in range(5):
        for parameter in theirs:
            parameter.grad = scale * (step + 1) * torch.randn_like(parameter)
        assert optimiser.step([each.grad.clone() for each in theirs], step)
        torch.nn.utils.clip_grad_norm_(theirs, 1.0)
        reference.step()
    assert_close(ours, theirs, rtol=1e-4, atol=1e-8)
