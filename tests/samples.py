"""Synthetic results for tests of analysis, reports and archives. No figure here was measured."""

import hashlib
import math
import random
from datetime import UTC, datetime

from harness import __version__
from harness.analysis.cost import summarise
from harness.analysis.derive import derive
from harness.analysis.published import published_cost
from harness.archive.checksums import CHECKSUMS_FILE, listing_of
from harness.archive.contents import list_files
from harness.archive.run import Run, lock_name, model_folder
from harness.basics.yaml_file import yaml_text
from harness.contract.cost import ParameterCount, ProfileResult, UtteranceCost
from harness.contract.environment import Hardware
from harness.contract.features import UtteranceFeatures
from harness.contract.linear import StateResult
from harness.contract.probes import CurvePoint, Output, Training, Trial
from harness.corpora.profiling import standard_lengths
from harness.models.manifest import Manifest
from harness.models.zero_point import zero_point
from harness.report.source_digest import report_edition
from harness.results.quality import LinearProbe, TrainedProbe
from harness.results.run import (
    Environment,
    FeatureSummary,
    JobRecord,
    ModelResult,
    Results,
    Settings,
    UtteranceSet,
)
from harness.results.tasks import OWN_DATA, Source, TaskRecord, schema_1_task
from harness.suites.prepare import protocol_id
from harness.suites.recipe import Recipe, Suite, load_suite
from harness.tasks.benchmark import PAPER_TASKS
from harness.tasks.kinds import KINDS

# Each with its leaderboard row, if it has one.
MODELS = {
    "fbank": "FBANK",
    "wav2vec2": "wav2vec 2.0 Base",
    "hubert": "HuBERT Base",
    "my-student": None,
    "wavlm": "WavLM Base",
    "tera": "TERA",
    "wavlm-large": "WavLM Large",
    "decoar2": "DeCoAR 2.0",
}
UTTERANCES = standard_lengths().utterances
WORDS = ["THE", "OLD", "MILL", "STOOD", "BY", "A", "RIVER", "AND", "NOBODY", "CAME", "THERE"]
HEAD_MACS_PER_FRAME = {"asr": 4_400_000, "sid": 1_500, "se": 10_700_000, "ss": 5_700_000}
DEV_METRICS = {"asr": "wer", "sid": "accuracy", "se": "pesq", "ss": "si_sdri"}


SPEAKERS = 8


def sample_results(models=3, probes=True, seed=0, names=None, *, tested=24, seeds=1, rates=(1e-3,)):
    """A derived run. The first model is FBANK; with three or more, and probes, there are scores.

    `names` replaces the models' names, and sets how many there are. Each task is tested on
    `tested` utterances. With probes="linear", the one task is SS.
    """
    names = names or [*MODELS, *(f"step-{i}000" for i in range(len(MODELS), models))][:models]
    draw = random.Random(seed)
    tasks = {task: _task(task, probes, tested) for task in PAPER_TASKS if probes}
    tasks = {"ss": tasks["ss"]} if probes == "linear" else tasks
    built = []
    for index, name in enumerate(names):
        model = _model(index, name, draw)
        skill = 0.1 if index == 0 else draw.uniform(0.45, 0.95)
        if probes == "linear":
            fitted = {"ss": _linear_probe(skill, model.cost.layers, draw, tested)}
            model = model.model_copy(update={"linear_probes": fitted})
        elif probes:
            trained = {
                task: _probe(task, skill, model.cost.layers, draw, tested, seeds, rates)
                for task in tasks
            }
            model = model.model_copy(update={"probes": trained})
        built.append(model)
    suite = {True: "quick", False: "cost"}.get(probes, probes)
    settings = Settings(suite=suite, tasks=list(tasks), seeds=seeds, sweep=len(rates) > 1)
    protocols = {task: _protocol(task) for task in tasks}
    return derive(
        Results(
            harness_version=__version__,
            report_edition=report_edition(),
            created=datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC),
            command=["harness", "run", "--suite", suite, *(f"{m.folder}.yaml" for m in built)],
            settings=settings,
            utterance_set=UtteranceSet(id="superb-32", utterances=UTTERANCES),
            protocol=protocol_id(settings, protocols, own=False) if probes else None,
            tasks=tasks,
            models=built,
        )
    )


def own_data_results(names=("fbank", "large", "small"), tasks=("mood",), *, chosen=None):
    """A derived run of linear probes on datasets of 200 clips: 4 classes, 10 speakers, 5 folds.

    State 4 is the best of every model but FBANK. The second model is a little better than the
    later ones and much dearer on these clips. `chosen` replaces the states that its folds chose.
    """
    results = sample_results(names=list(names), probes=False)
    clips = {f"{index:06}": f"speaker-{index // 20}" for index in range(200)}
    metrics = KINDS["classification"].learners["linear"].metrics
    record = TaskRecord(
        kind="classification",
        probing="linear",
        metrics=list(metrics),
        scored=[metrics[0]],
        sources=[Source(corpus=OWN_DATA)],
        method="The 10 speakers were kept apart.",
        sizes=[{"train": 118 + fold, "dev": 42 - fold, "test": 40} for fold in range(5)],
        classes=dict.fromkeys("abcd", 50),
        speakers={clip: [speaker] for clip, speaker in clips.items()},
        groups=clips,
        summary=[
            "4 classes, 200 clips, 10 speakers kept apart in 5 folds",
            "read: path, label, speaker",
        ],
    )
    models = []
    for index, model in enumerate(results.models):
        folds = chosen if chosen and index == 1 else [min(4, model.cost.layers - 1)] * 5
        probes = {task: _classifier(task, index, model.cost.layers, folds) for task in tasks}
        models.append(model.model_copy(update={"linear_probes": probes}))
    changes = {
        "settings": Settings(suite="linear", tasks=list(tasks)),
        "protocol": "linear-own-sample",
        "tasks": dict.fromkeys(tasks, record),
        "models": models,
    }
    return derive(results.model_copy(update=changes))


def with_model(results, index, **changes):
    """The results with some fields of one model replaced. Nothing is derived again."""
    models = list(results.models)
    models[index] = models[index].model_copy(update=changes)
    return results.model_copy(update={"models": models})


def write_sample_run(folder, results):
    """A run folder that verifies."""
    texts = {"suite.yaml": _recipe_text(results)} if results.protocol else {}
    for model in results.models:
        family = model.environment.family
        manifest = Manifest(name="-", family=family, checkpoint="model.pt")
        own = {"name": model.name, "published": model.published and model.published.name}
        manifest = (zero_point().manifest if model.zero_point else manifest).model_copy(update=own)
        texts[lock_name(family)] = _lock_text(family)
        texts[f"{model_folder(model)}/manifest.yaml"] = yaml_text(manifest)
        texts[f"{model_folder(model)}/logs/profile.log"] = "Counted 32 utterances.\n"
    return Run.of(results, {name: text.encode() for name, text in texts.items()}).save(folder)


def renew_checksums(folder):
    files = {name: path.read_bytes() for name, path in list_files(folder).items()}
    (folder / CHECKSUMS_FILE).write_bytes(listing_of(files))


def _recipe_text(results):
    recipe = load_suite(results.settings.suite).recipe.model_dump()
    for task, probe in results.models[0].probes.items():
        schedule = probe.training.model_dump()
        rates = schedule.pop("learning_rates")
        recipe["training"][task] = schedule | {"learning_rate": rates[0], "sweep": rates}
    return Suite(Recipe(**recipe)).text


def _protocol(task):
    return f"sample-{task}"


def _task(task, probes, tested):
    record = schema_1_task(task)
    return TaskRecord(
        kind=record.kind,
        probing="linear" if probes == "linear" else "trained",
        metrics=record.metrics,
        scored=record.scored,
        sources=[Source(corpus="librispeech", part="test-clean")],
        method="No speaker is in two splits.",
        sizes=[{"train": 200, "dev": 20, "test": tested}],
        speakers={f"{task}-{i:05d}": [str(i % SPEAKERS)] for i in range(tested)},
    )


def _linear_probe(skill, layers, draw, tested):
    """The middle state is the best."""
    heights = [1 - abs(state - layers // 2) / layers for state in range(layers)]
    outputs = [[_output("ss", skill * h, i, draw) for i in range(tested)] for h in heights]
    states = [
        StateResult(dev_loss=[-height], penalty=[1], shares=[o.values["si_sdri"] for o in own])
        for height, own in zip(heights, outputs, strict=True)
    ]
    return LinearProbe(
        states=states,
        chosen=[layers // 2],
        outputs=outputs[layers // 2],
        featureless=[0] * tested,
        extraction=_digest("ss"),
        extracted_utterances=220 + tested,
        protocol=_protocol("ss"),
    )


def _classifier(task, index, layers, chosen):
    draw = random.Random(f"{task} {index}")
    peak = 0.95 - 0.01 * index if index else 0.6
    skills = [peak - 0.04 * abs(state - 4) * (layers > 1) for state in range(layers)]
    luck = [draw.random() for _ in range(200)]
    outputs = [
        Output(
            id=f"{clip:06}",
            reference="abcd"[clip % 4],
            hypothesis="abcd"[(clip + (luck[clip] >= skills[chosen[clip // 40]])) % 4],
            values={"bits": 2 - 2 * peak},
        )
        for clip in range(200)
    ]
    states = [
        StateResult(
            dev_loss=[1 - skill] * 5,
            penalty=[1] * 5,
            shares=[2 * (each < skill) for each in luck],
            dev_shares=[100 * skill + draw.gauss(0, 3) for _ in range(10)],
        )
        for skill in skills
    ]
    block = 300_000_007 // index**2 if index else 2_000_000
    return LinearProbe(
        states=states,
        chosen=chosen,
        outputs=outputs,
        featureless=[2 * (clip % 4 == 0) for clip in range(200)],
        extraction=_digest(task),
        extracted_utterances=200,
        dev_featureless=[25] * 10,
        dev_weights=[1] * 10,
        protocol=_protocol(task),
        state_macs=[200 * block * (state + 3) for state in range(layers)],
    )


def _lock_text(family):
    return f"# The {family} family\ntorch==2.10.0\n"


def _digest(text):
    return hashlib.sha256(text.encode()).hexdigest()


def _model(index, name, draw):
    row = list(MODELS.values())[index] if index < len(MODELS) else None
    profile = _profile(params=0 if index == 0 else draw.randrange(20_000_000, 300_000_000))
    family = "s3prl" if index == 0 else "fairseq"
    return ModelResult(
        name=name,
        folder=f"model-{index}",
        status="ok",
        inputs={"model.pt": _digest(f"weights {index}")} if index else {},
        cost=summarise(profile),
        published=published_cost(row) if row else None,
        zero_point=row == "FBANK",
        features=_features(index, profile),
        environment=_environment(family),
        jobs=[
            JobRecord(
                label=label,
                key=_digest(f"{label} {index}"),
                reused=False,
                environment=_environment(family),
            )
            for label in ("profile", "extract")
        ],
    )


def _profile(params):
    layers, width, stride = (13, 768, 320) if params else (1, 240, 160)
    used, utterances = params * 99 // 100, []
    for utterance in UTTERANCES:
        frames = (utterance.samples - 400) // stride + 1
        modules = {"feature_extractor": frames * (params // 2 + 21_000)}
        if params:
            modules |= {"post_extract_proj": frames * 393_216, "encoder": frames * params}
        heads = {task: frames * macs for task, macs in HEAD_MACS_PER_FRAME.items()}
        utterances.append(
            UtteranceCost(
                **utterance.model_dump(include={"id", "samples", "bucket"}),
                frames=frames,
                upstream_macs=sum(modules.values()),
                modules=modules,
                downstream_macs=heads,
                full_downstream_macs={task: 9 * macs for task, macs in heads.items()},
                mix_macs=frames * layers * width if params else 0,
                attention_extra=frames * frames * 144 if params else 0,
                state_macs=[sum(modules.values()) * (n + 1) // layers for n in range(layers)],
                recurrent_macs=0,
                recurrent_operations_2022={},
            )
        )
    return ProfileResult(
        params=params,
        used_params=used,
        nonzero_params=params,
        module_params={"encoder": ParameterCount(total=params, used=used, nonzero=params)},
        head_params={task: macs + 20_000 for task, macs in HEAD_MACS_PER_FRAME.items()},
        layers=layers,
        width=width,
        stride=stride,
        normalize=False,
        method="shapes",
        unknown_operators=[],
        utterances=utterances,
    )


def _features(index, profile):
    each = [
        UtteranceFeatures(id=u.id, frames=u.frames, sha256=_digest(f"{index} {u.id}"))
        for u in profile.utterances
    ]
    return FeatureSummary(
        **profile.model_dump(include={"layers", "width", "stride"}),
        utterances=len(each),
        sha256=_digest("".join(utterance.sha256 for utterance in each)),
        per_utterance=each,
    )


def _environment(family):
    return Environment(
        runtime="venv",
        family=family,
        environment_id=_digest(family)[:16],
        lock_sha256=_digest(_lock_text(family)),
        hardware=Hardware(
            cpu="Sample CPU", architecture="x86_64", cores=2, memory_bytes=8 * 2**30, gpu=None
        ),
        os="Linux",
        python="3.11.7",
        cuda="12.8",
        packages={"deepspeed": "0.18.0", "numpy": "2.2.0", "torch": "2.10.0"},
        device="cpu",
        seconds=4.2,
        peak_memory_bytes=2**30,
    )


def _probe(task, skill, layers, draw, tested, seeds, rates):
    """The middle rate wins."""
    chosen = rates[len(rates) // 2]
    trials = []
    for rate in rates:
        for seed in range(1337, 1337 + seeds):
            reach = skill if rate == chosen else skill / 2
            curve = [_curve_point(task, reach, update) for update in range(100, 700, 100)]
            weights = [draw.uniform(0.2, 1) for _ in range(layers)]
            outputs = [
                _output(task, skill, i, draw) for i in range(tested if rate == chosen else 0)
            ]
            trials.append(
                Trial(
                    seed=seed,
                    learning_rate=rate,
                    curve=curve,
                    best_update=curve[-1].update,
                    best_dev_metric=curve[-1].dev_metric,
                    layer_weights=[weight / sum(weights) for weight in weights],
                    outputs=outputs or None,
                )
            )
    return TrainedProbe(
        task=task,
        dev_metric=DEV_METRICS[task],
        learning_rate=chosen,
        trials=trials,
        training=Training(updates=600, batch_size=8, evaluate_every=100, learning_rates=rates),
        split_sizes={"train": 200, "dev": 20, "test": tested},
        extraction=_digest(task),
        extracted_utterances=220 + tested,
        protocol=_protocol(task),
    )


def _curve_point(task, skill, update):
    learned = skill * (1 - math.exp(-update / 200))
    metrics = {"asr": 100 - 100 * learned, "sid": 100 * learned, "se": 1.5 + learned}
    return CurvePoint(
        update=update, train_loss=3 - 2.5 * learned, dev_metric=metrics.get(task, 6 * learned)
    )


def _output(task, skill, index, draw):
    name = f"{task}-{index:05d}"
    if task == "asr":
        words = [WORDS[(index + 3 * i) % len(WORDS)] for i in range(5 + index % 9)]
        heard = [word if draw.random() < skill else word[:-1] for word in words]
        return Output(id=name, reference=" ".join(words), hypothesis=" ".join(filter(None, heard)))
    if task == "sid":
        guess = index if draw.random() < skill else index + 1
        return Output(id=name, reference=f"id{index % 10}", hypothesis=f"id{guess % 10}")
    ease = index % 7 / 7
    if task == "ss":
        return Output(id=name, values={"si_sdri": 6 * skill + ease + draw.gauss(0, 0.5)})
    noisy = {"input_pesq": 1.3 + ease, "input_stoi": 80 + 10 * ease}
    enhanced = {
        "pesq": noisy["input_pesq"] + skill + draw.gauss(0, 0.1),
        "stoi": noisy["input_stoi"] + 5 * skill + draw.gauss(0, 0.5),
    }
    return Output(id=name, values=enhanced | noisy)
