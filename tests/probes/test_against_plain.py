"""The fast code gives what the plain recipe gives."""

from types import SimpleNamespace

import pytest
import torch
from torch.nn.utils import parameters_to_vector
from torch.nn.utils.rnn import pad_sequence
from torch.testing import assert_close

from harness.worker.probes.optimiser import Optimiser
from harness.worker.probes.stage import learners_of
from tests.probes.plain import PlainProbe, ReferenceAdamW, split_pooled_file
from tests.probes.problems import make_job, run_probe


def learner_of(job):
    learner = learners_of(job).build(1)
    learner.head.blstm.dropout = 0.0
    return learner


def parameters(learner):
    return [*learner.featurizer.parameters(), *learner.head.parameters()]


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

    (loss,) = learner.backward(range(1))

    assert loss == pytest.approx(plain.backward(0), rel=1e-5)
    for found, parameter in zip(parameters(learner), expected, strict=True):
        assert relative_error(found.grad, parameter.grad) < 2e-4


def test_training_drops_the_protocols_share_afresh_at_each_update(tmp_path):
    job = make_job(tmp_path, "se", sizes=(1, 1, 1))
    learner = learners_of(job).build(1)
    seen = []
    learner.head.output.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].detach()))

    list(learner.backward(range(2)))
    learner.evaluate(job.train, lambda _: None, dev=True)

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
        learner = learner_of(make_job(tmp_path / form, "ss", form=form))
        list(learner.backward(range(1)))
        gradients.append(parameters_to_vector(each.grad for each in parameters(learner)))
    assert 0 < relative_error(*gradients) < 1e-3


@pytest.mark.parametrize("layers", [1, 3])
def test_sid_trains_as_the_plain_recipe_does(tmp_path, layers):
    # Ten utterances in fours end each epoch with a short batch.
    job = make_job(tmp_path, "sid", layers=layers, form="pooled", accumulation=2)
    files = split_pooled_file(job.features.path, tmp_path / "files")
    learners, plain = learners_of(job), PlainProbe(job, 2, 1e-2, pooled_files=files)
    learner, norms = learners.build(2), []
    optimiser = Optimiser(learner, job.training, 1e-2, learners.epsilon)

    for update, loss in enumerate(learner.backward(range(8))):
        norms.append(parameters_to_vector(each.grad for each in parameters(learner)).norm())
        optimiser.step(update)
        assert loss == pytest.approx(plain.update(update), rel=1e-3, abs=1e-5)

    assert min(norms) < 1 < max(norms), "some updates should be clipped and some not"
    found, expected = parameters(learner), list(plain.parameters())[layers == 1 :]
    assert relative_error(*map(parameters_to_vector, (found, expected))) < 1e-3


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
def test_optimiser_steps_as_the_protocols_does(tmp_path, task, kind, scale):
    torch.manual_seed(0)
    learner = SimpleNamespace(featurizer=torch.nn.Identity(), head=torch.nn.Linear(7, 5))
    ours = [torch.nn.init.zeros_(each) for each in parameters(learner)]
    theirs = [each.detach().clone().requires_grad_() for each in ours]
    job = make_job(tmp_path, task, sizes=(1, 1, 1))
    optimiser = Optimiser(learner, job.training, 0.01, learners_of(job).epsilon)
    reference = kind(theirs, lr=0.01)
    for step in range(5):
        for our, their in zip(ours, theirs, strict=True):
            their.grad = scale * (step + 1) * torch.randn_like(their)
            our.grad = their.grad.clone()
        assert optimiser.step(step)
        torch.nn.utils.clip_grad_norm_(theirs, 1.0)
        reference.step()
    assert_close(ours, theirs, rtol=1e-4, atol=1e-8)
