"""Columns that change a result are applied or asked about, and no others."""

import random
from dataclasses import astuple

import numpy as np
import pytest
import soundfile

from harness.corpora.datasets.names import part_alike
from harness.errors import InputError
from tests.datasets.made import (
    facts,
    load,
    options_offered,
    read,
    record,
    refusal,
    renamed,
    without,
    write,
    write_table,
)


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    return [str(record(folder / f"{n}.wav", n, seconds=0.01)) for n in range(120)]


@pytest.fixture
def table(tmp_path):
    return lambda rows: write_table(tmp_path / "t.csv", rows)


@pytest.fixture
def people(clips):
    """Twelve people, each of one class."""
    return [
        {"path": path, "label": ("ill", "well")[n % 2], "speaker": f"p{n % 12}"}
        for n, path in enumerate(clips)
    ]


def meaning(listing):
    """All of its rows but their cells and lines."""
    return [(row.path, *astuple(row)[3:]) for row in listing.rows]


def adding(rows, **columns):
    return [row | {name: of(n) for name, of in columns.items()} for n, row in enumerate(rows)]


def ordinary(rows, seed):
    rng = random.Random(seed)
    ages = [rng.randrange(20, 80) for _ in range(12)]
    return adding(
        rows,
        id=lambda n: n,
        uid=lambda n: f"u{n}",
        notes=lambda n: rng.choice(["", "", "noisy", "clipped at the end"]),
        gender=lambda n: "fm"[n % 12 < 6],
        age=lambda n: ages[n % 12],
        duration=lambda n: round(rng.uniform(1, 3), 2),
        sample_rate=lambda n: 16_000,
        channels=lambda n: 1,
        up_votes=lambda n: rng.randrange(4),
        take=lambda n: n // 24,
        room=lambda n: rng.choice(["office", "car", "hall", "street"]),
        checked=lambda n: rng.choice(["yes", "no"]),
        loudness=lambda n: round(rng.uniform(-30, -10), 1),
        guess=lambda n: rows[n]["label"],
        annotator=lambda n: f"A{rng.randrange(6)}",
        city=lambda n: rng.choice(["Lyon", "Oslo", "Pune", "Lima", "Kobe", "Graz", "Cork"]),
        date=lambda n: f"2021-03-{rng.randrange(10, 20)}",
        recorded=lambda n: f"{rng.randrange(10, 17)}.03.2021 09:00",
        pitch=lambda n: rng.randrange(100, 115),
    )


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("lacking", ["nothing", "speaker"])
def test_ordinary_columns_change_nothing(people, table, lacking, seed):
    rows = without(people, lacking)
    clean = meaning(read(table(rows)))
    assert meaning(read(table(ordinary(rows, seed)))) == clean


@pytest.mark.parametrize("name", ["subject", "subject_id", "patientID", "Speaker No", "userid"])
def test_a_person_by_another_name_is_the_speaker(people, table, name):
    clean = meaning(read(table(people)))
    assert meaning(read(table(renamed(people, speaker=name)))) == clean


@pytest.mark.parametrize("name", ["vp", "ID", "sample_id", "Proband", "who is it", "被験者"])
def test_a_column_within_which_the_label_never_varies_is_asked_about(people, table, name):
    rows = [row | {"speaker": "abcdefghijkl"[n % 12] * 2} for n, row in enumerate(people)]
    path = table(renamed(rows, speaker=name))
    group, ignore = options_offered(path)
    assert (group, ignore) == (f"group={name}", f"ignore={name}")
    groups = [row.group for row in read(path, column=[group]).rows]
    assert part_alike(groups, [row["speaker"] for row in rows])
    assert {row.group for row in read(path, column=[ignore]).rows} == {""}


def test_ids_are_asked_about_where_no_speaker_is_known(people, table):
    rows = adding(people, label=lambda n: "abc"[n // 40], vp=lambda n: f"VP{n % 10:02}")
    assert read(table(rows)).reading == "path, label, speaker; passed over: vp"
    assert "group=vp" in options_offered(table(without(rows, "speaker")))


NAMES = ["Ada", "Bo", "Chen", "Dara", "Emil", "Fay", "Goran", "Hana"]


@pytest.mark.parametrize(
    ("who", "answer"),
    [
        (lambda n: NAMES[n % 8], {"label": lambda n: "abc"[n % 3]}),
        (lambda n: NAMES[n % 8], {"text": lambda n: f"it is {n} now"}),
        (lambda n: 7 * (n // 17), {"label": lambda n: "abc"[n % 3]}),
        (lambda n: NAMES[n % 4], {"label": lambda n: "ab"[(n + (n % 7 == 0)) % 2]}),
        (lambda n: NAMES[n % 4], {"value": lambda n: n % 4 + n % 11 / 7}),
    ],
    ids=["many names", "with transcripts", "numbers in runs", "mostly one label", "like amounts"],
)
def test_people_under_any_name_are_asked_about_though_their_labels_vary(people, table, who, answer):
    rows = adding(without(people, "speaker", "label"), wer=who, **answer)
    assert options_offered(table(rows)) == ["group=wer", "ignore=wer"]


def test_one_word_for_every_speaker_hides_no_people(people, table):
    rows = adding(people, speaker=lambda n: "CHI", child_id=lambda n: n % 12)
    assert len({row.group for row in read(table(rows)).rows}) == 12


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("speaker", {"column": ["label=speaker"]}),
        ("patient", {"column": ["label=patient"]}),
        ("Sprecher", {"task": "sprecher"}),
        ("label", {"task": "speaker_id"}),
        ("label", {"task": "sid"}),
    ],
)
def test_people_who_are_learned_are_numbered_however_they_are_asked_for(
    people, table, name, options
):
    data = load(table(renamed(without(people, "label"), speaker=name)), **options)
    assert set(data.labels.values()) == {f"speaker-{n:02}" for n in range(1, 13)}


def test_only_what_joins_speakers_matters_beside_them(people, table):
    assert read(table(adding(people, visit=lambda n: f"v{n % 24}"))).rows[0].group == ""
    assert "group=clinic" in options_offered(table(adding(people, clinic=lambda n: n % 4)))


def test_a_column_that_a_given_split_cuts_through_is_not_applied_unasked(people, table):
    rows = adding(without(people, "speaker"), split=lambda n: ("train", "test")[n > 79])
    assert read(table(adding(rows, fsid=lambda n: (n // 8, n % 2)))).rows[0].group
    assert "group=fsid" in options_offered(table(adding(rows, fsid=lambda n: n % 8)))


def test_two_kinds_of_people_are_not_two_speakers(people, table):
    path = table(adding(without(people, "speaker"), caller=lambda n: ("agent", "client")[n > 59]))
    assert options_offered(path) == ["speaker=caller", "ignore=caller"]
    assert read(f"{path}:caller").column == "caller"


def test_several_groups_are_all_kept_together(people, table):
    rows = adding(people, home=lambda n: n // 2, ward=lambda n: (n + 1) // 2 if n < 5 else "")
    listing = read(table(rows), column={"group": ["home", "ward"]})
    assert part_alike([row.group for row in listing.rows], [max(n // 2, 2) for n in range(120)])


def test_sessions_are_kept_together_where_the_speakers_are_the_classes(people, table):
    rows = adding(without(people, "label"), session=lambda n: n % 36)
    assert len({row.group for row in read(f"{table(rows)}:speaker").rows}) == 36


def test_two_columns_of_speakers(people, table):
    rows = adding(renamed(people, speaker="speaker_id"), speaker_name=lambda n: f"Dr {n % 12}")
    assert len({row.speaker for row in read(table(rows)).rows}) == 12
    path = table(adding(rows, speaker_name=lambda n: f"Dr {n % 6}"))
    assert options_offered(path) == ["speaker=speaker_id", "speaker=speaker_name"]
    assert read(path, column=["speaker=speaker_id"]).rows[11].speaker == "p11"


@pytest.mark.parametrize("name", ["Train/Test", "data_split", "usage"])
def test_a_split_is_known_by_its_values(people, table, name):
    rows = adding(people, split=lambda n: "Test" if n % 12 > 7 else "TRAIN")
    clean = meaning(read(table(rows)))
    assert meaning(read(table(renamed(rows, split=name)))) == clean


@pytest.mark.parametrize(
    ("name", "words", "asked"),
    [
        ("usage", ("Training", "PublicTest"), False),
        ("phase", ("train", "held-out"), False),
        ("conjunto", ("entrenamiento", "prueba"), False),
        ("part", ("tr", "tt"), True),
        ("is_test", (0, 1), True),
        ("inTrain", (True, False), True),
    ],
)
def test_a_split_in_other_words(people, table, name, words, asked):
    path = table(adding(people, **{name: lambda n: words[n > 99]}))
    rows = read(path, column=options_offered(path)[:1] if asked else []).rows
    assert [row.split for row in rows] == ["train"] * 100 + ["test"] * 20


@pytest.mark.parametrize(
    ("name", "form", "asked"),
    [
        ("fold", "{}", False),
        ("CV fold", "{}", False),
        ("part", "fold{}", False),
        ("split", "{}", True),
        ("bucket", "{}", True),
    ],
)
def test_given_folds(people, table, name, form, asked):
    rows = without(people, "speaker")
    path = table(adding(rows, **{name: lambda n: form.format(n // 24 + 1)}))
    column = options_offered(path)[:1] if asked else []
    assert column == [f"fold={name}"] * asked
    folds = [row.fold for row in read(path, column=column).rows]
    assert part_alike(folds, [n // 24 for n in range(120)])


def test_a_split_goes_before_folds_unless_they_are_asked_for(people, table):
    path = table(adding(people, split=lambda n: ("train", "test")[n > 99], fold=lambda n: n % 3))
    assert {(row.split, row.fold) for row in read(path).rows} == {("train", ""), ("test", "")}
    assert {row.split for row in read(path, column=["fold=fold"]).rows} == {None}


@pytest.fixture
def segments(tmp_path):
    files = [str(record(tmp_path / f"{n}.wav", n, seconds=6)) for n in range(2)]
    return [
        {"path": files[n % 2], "label": "ab"[n % 3 > 0], "start": n / 2, "end": n / 2 + 0.25}
        for n in range(12)
    ]


def timed(segments, start, end, scale=1, duration=False):
    def shown(seconds):
        return seconds if scale == 1 else round(seconds * scale)

    return [
        {"path": row["path"], "label": row["label"], start: shown(row["start"])}
        | {end: shown(row["end"] - duration * row["start"])}
        for row in segments
    ]


@pytest.mark.parametrize(
    "form",
    [
        ("start", "finish"),
        ("from", "to"),
        ("start", "time_end"),
        ("segment_start", "end"),
        ("onset", "offset"),
        ("Begin Time (s)", "End Time (s)"),
        ("tmin", "tmax"),
        ("start_ms", "endMs", 1000),
        ("start", "stop", 16_000),
        ("start_sample", "end_sample", 16_000),
        ("seg_start", "seg_len", 1, True),
        ("start_ms", "dur", 1000, True),
        ("start", "length", 16_000, True),
    ],
    ids=str,
)
def test_times_by_other_names_and_in_other_units(segments, table, form):
    clean = meaning(read(table(segments)))
    rows = without(ordinary(timed(segments, *form), 0), "duration")
    assert meaning(read(table(rows))) == clean


def test_a_duration_does_not_overrule_an_end_by_another_name(segments, table):
    clean, rows = meaning(read(table(segments))), timed(segments, "start", "finish")
    assert meaning(read(table(adding(rows, duration=lambda n: 0.25)))) == clean
    path = table(adding(rows, duration=lambda n: 6))
    assert meaning(read(path, column=options_offered(path)[:1])) == clean


def test_times_as_pandas_writes_them_and_a_duration_in_milliseconds(segments, table):
    clean = meaning(read(table(segments)))
    rows = [row | {k: f"0 days 00:00:{row[k]:09.6f}" for k in ("start", "end")} for row in segments]
    assert meaning(read(table(rows))) == clean
    assert read(table(adding(rows, end=lambda n: "NaT"))).rows[3].end is None
    assert read(table(adding(rows, start=lambda n: "0 days"))).rows[3].start == 0
    rows = adding(without(segments, "end"), **{"Duration (ms)": lambda n: 250})
    assert meaning(read(table(rows))) == clean


@pytest.mark.parametrize(
    ("form", "answers"),
    [
        (("start", "bis"), ["end=bis"]),
        (("von", "end"), ["start=von"]),
        (("von", "bis"), ["start=von", "end=bis"]),
        (("start", "Dauer", 1, True), ["duration=Dauer"]),
        (("start", "end", 1000), ["end=end:ms"]),
        (("start_ms", "Dauer", 1000, True), ["duration=Dauer"]),
        (("start_sample", "num_samples", 16_000, True), ["duration=num_samples"]),
    ],
    ids=str,
)
def test_times_in_doubt_are_asked_about(segments, table, form, answers):
    clean = meaning(read(table(segments)))
    path = table(timed(segments, *form))
    assert set(answers) <= set(options_offered(path))
    assert meaning(read(path, column=answers)) == clean


@pytest.mark.parametrize("cell", ["about 3", "#REF!"])
def test_one_bad_time_is_named_and_does_not_hide_its_column(segments, table, cell):
    rows = timed(segments, "start", "finish")
    rows[0]["finish"] = cell
    assert f"line 2: '{cell}' is not a time" in refusal(table(rows))


def test_times_within_the_recording_that_a_clip_was_cut_from(people, table):
    rows = adding(people, start=lambda n: 3 * n, end=lambda n: 3 * n + 0.01)
    clean = meaning(read(table(people)))
    assert meaning(read(table(rows))) == clean


def test_a_start_that_is_no_place_in_a_recording(people, table):
    clean = meaning(read(table(people)))
    rows = adding(people, start_time=lambda n: "2021-03-01 10:15:00", onset=lambda n: "ptk"[n % 3])
    assert meaning(read(table(rows))) == clean
    path = table(adding(people, start_time=lambda n: f"10:15:{n % 60:02}"))
    assert meaning(read(path, column=options_offered(path))) == clean


@pytest.fixture
def calls(tmp_path):
    sides = np.random.default_rng(0).integers(-9000, 9000, (16_000 * 6, 2), np.int16)
    soundfile.write(tmp_path / "call.wav", sides, 16_000)
    return [
        {"path": "call.wav", "label": "ab"[n // 6], "start": n / 2, "end": n / 2 + 0.25}
        for n in range(12)
    ]


@pytest.mark.parametrize("sides", ["01", "12", "AB", ("left", "right"), ("ch1", "Ch 2")])
def test_a_channel_is_picked(calls, table, sides):
    rows = adding(calls, channel=lambda n: sides[n % 2])
    assert [row.channel for row in read(table(rows)).rows] == [0, 1] * 6
    path = table(renamed(rows, channel="Spur"))
    assert options_offered(path) == ["channel=Spur", "ignore=Spur"]
    assert [row.channel for row in read(path, column=["channel=Spur"]).rows] == [0, 1] * 6


def test_a_channel_is_not_mixed_down_for_its_odd_spelling(calls, table):
    path = table(adding(calls, channel=lambda n: ("gauche", "droite")[n % 2]))
    assert options_offered(path) == ["ignore=channel"]


def test_sides_are_asked_about_where_each_file_has_one_row(tmp_path, table):
    for n in range(6):
        soundfile.write(tmp_path / f"{n}.wav", np.full((160, 2), n / 9), 16_000)
    rows = [{"path": f"{n}.wav", "label": "ab"[n > 2], "Spur": "LR"[n % 2]} for n in range(6)]
    assert options_offered(table(rows)) == ["channel=Spur", "ignore=Spur"]


def test_a_channel_that_may_count_from_0_or_1_is_asked_about(calls, segments, table):
    path = table(adding(calls, channel=lambda n: 1))
    picked = [read(path, column=[each]).rows[0].channel for each in options_offered(path)]
    assert picked == [1, 0, None]
    assert read(table(adding(segments, channel=lambda n: 1 + n % 2))).rows[1].channel is None


def test_a_tasks_name_picks_its_column(people, table):
    path = table(adding(people, gender=lambda n: "fm"[n % 12 < 6]))
    assert facts(load(path, task="Gender")) == facts(load(f"{path}:gender"))
    assert facts(load(path, task="speaker")) == facts(load(f"{path}:speaker"))
    assert read(f"{path}:label", task="gender").column == "label"
    assert read(path, task="path").column == "label"


@pytest.mark.parametrize(
    ("task", "name"), [("gender", "speaker_gender"), ("intent", "intentClass")]
)
def test_a_task_named_nearly_as_a_column_learns_no_other_unasked(people, table, task, name):
    path = table(adding(people, **{name: lambda n: "fm"[n % 12 < 6]}))
    assert f"{path}:{name}" in refusal(path, task=task)
    assert read(path, task="mood").column == "label"


@pytest.mark.parametrize(
    ("name", "value", "kind"),
    [
        ("mos", lambda n: 1 + n % 13 / 4, "regression"),
        ("label", lambda n: 1 + n % 13 / 4, "regression"),
        ("jitter", lambda n: f"{n % 7},5", "regression"),
        ("speaker_age", lambda n: 20 + n % 12, "regression"),
        ("label", lambda n: n % 12, "classification"),
        ("digit", lambda n: f"{n % 10}.0", "classification"),
        ("age_group", lambda n: n % 4, "classification"),
        ("passed", lambda n: n % 2, "classification"),
        ("updrs", lambda n: n % 12, None),
    ],
)
def test_numbers_are_classes_or_amounts(people, table, name, value, kind):
    path = f"{table(adding(without(people, 'label'), **{name: value}))}:{name}"
    if kind:
        assert read(path).kind == kind
    else:
        kinds = [read(path, column=[each]).kind for each in options_offered(path)]
        assert kinds == ["classification", "regression"]


def test_an_amount_that_is_no_number_is_named(people, table):
    rows = adding(people, mos=lambda n: {1: "good", 2: "1,250"}.get(n, "-3,5" if n else n / 7))
    with pytest.raises(InputError, match=r"line 3: 'good' is not a number(.|\n)*line 4: the comma"):
        read(table(rows), column=["value=mos"])
    assert read(table(rows[3:]), column=["value=mos"]).rows[0].answer == "-3.5"


@pytest.mark.parametrize(
    "labels",
    [
        ["angry;male", "male;angry", "sad;female"],
        ["angry|male", "sad|male", "sad|female"],
        ["dog, rain", "dog", "rain"],
        ["['dog', 'rain']", "['dog', 'wind']", "['car']"],
        ["dog rain", "rain dog", "wind"],
    ],
)
def test_several_labels_to_a_clip_are_refused_by_name(people, table, labels):
    path = table(adding(people, label=lambda n: labels[n % 3]))
    assert "several labels" in refusal(path)
    assert len({row.answer for row in read(path, column=["label=label:exact"]).rows}) == 3


def test_a_class_may_have_commas_and_spaces(people, table):
    labels = ["Dog, barking", "Dog, howling", "very happy", "happy"]
    assert (
        len({row.answer for row in read(table(adding(people, label=lambda n: labels[n % 4]))).rows})
        == 4
    )


def test_phones_that_differ_in_case_are_asked_about(people, table):
    path = table(adding(people, label=lambda n: ["s", "S", "th", "tʰ"][n % 4]))
    exact, anycase = (read(path, column=[each]) for each in options_offered(path))
    assert {row.answer for row in exact.rows} == {"s", "S", "th", "tʰ"}
    assert {row.answer for row in anycase.rows} == {"s", "th", "tʰ"}


def test_a_class_keeps_its_commonest_spelling(people, table):
    path = table(adding(people, label=lambda n: ["Straße", "STRASSE", "Straße", "Weg"][n % 4]))
    assert read(path).spellings == {"strasse": "Straße", "weg": "Weg"}
    assert read(f"{path}:speaker").spellings == {}


def test_what_was_read_and_merged_is_said_without_a_name(people, table):
    rows = adding(
        renamed(people, label="Emotion", speaker="subject"),
        Emotion=lambda n: ["calm", "Calm", "cross"][n % 3],
        subject=lambda n: f"{n % 6:0{1 + n // 60}}",
        notes=lambda n: "",
    )
    said = (
        "path, label (Emotion), speaker (subject); passed over: notes; "
        "3 spellings taken as 2 classes; 12 spellings taken as 6 speakers"
    )
    assert read(table(rows)).summary(named=False) == f"read from the dataset: {said}"
    assert read(table(rows)).summary(named=True) == f"read from t.csv: {said}"


@pytest.mark.parametrize("mark", ["#N/A", "#REF!", "n/a", "NA", "NaN", "nan", "<NA>"])
def test_a_mark_for_no_value_is_a_missing_label(rows, table, mark):
    rows[4]["label"] = mark
    assert "line 6: its label is empty" in refusal(table(rows))


def test_a_code_that_looks_like_such_a_mark_is_a_class(people, table):
    for codes in (["eng", "nan", "cmn"], ["EU", "NA", "AS"], ["none", "lamp", "heat"]):
        listing = read(table(adding(people, label=lambda n: codes[n % 3])))  # noqa: B023
        assert {row.answer for row in listing.rows} == {code.lower() for code in codes}


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        (["group"], "is not ROLE=NAME"),
        (["grop=speaker"], "Did you mean 'group'"),
        (["group=speker"], "Did you mean 'speaker'"),
        (["group=label", "ignore=label"], "both group and ignore"),
        (["label=label", "text=speaker"], "'label' already has that role"),
        (["ignore=path"], "no column of audio files"),
    ],
)
def test_a_wrong_column_option_is_refused(people, table, column, cause):
    assert cause in refusal(table(people), column=column)


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("", "{same} {one} {other}"),
        ("", "{one}\t{other}\t{word}"),
        ("label,path,path2\n", "{same},{one},{other}"),
        ("enrol_wav;test_wav;key\n", "{one};{other};{word}"),
    ],
)
def test_a_list_of_trials(tmp_path, header, line):
    names = [f"id{n % 3}/video{n}/00001.wav" for n in range(6)]
    for n, name in enumerate(names):
        record(tmp_path / "wav" / name, n)
    pairs = [(a, b, a[:3] == b[:3]) for a in names for b in names if a < b]
    lines = (
        line.format(one=a, other=b, same=int(same), word=("nontarget", "target")[same])
        for a, b, same in pairs
    )
    listing = read(write(tmp_path / "trials.txt", header + "\n".join(lines)))
    assert (listing.kind, len(listing.rows)) == ("verification", 6)
    assert [(t.one.path, t.other.path, t.same) for t in listing.trials] == [
        (tmp_path / "wav" / a, tmp_path / "wav" / b, same) for a, b, same in pairs
    ]
    assert {row.speaker for row in listing.rows} == {"id0", "id1", "id2"}


def test_a_second_column_of_recordings_is_a_trial_only_without_doubt(people, clips, table):
    rows = adding(people, label=lambda n: n % 2, clean=lambda n: clips[n - 1])
    assert options_offered(table(rows)) == ["path=path", "path=clean"]
    assert read(table(rows), column=["path=path"]).kind == "classification"
    assert len(read(table(rows), column={"path": ["path", "clean"]}).trials) == 120
    pairs = adding(renamed(rows, clean="path2"), start2=lambda n: n / 1000)
    assert options_offered(table(pairs)) == ["ignore=start2"]


def test_speakers_may_be_verified(people, table):
    listing = read(table(people), kind="verification")
    assert (listing.kind, listing.trials, listing.rows[1].answer) == ("verification", [], "p1")
    assert "neither speakers nor" in refusal(table(without(people, "speaker")), kind="verification")
