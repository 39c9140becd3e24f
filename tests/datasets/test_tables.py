import unicodedata

import pytest

from harness.corpora.datasets.columns import seconds
from tests.datasets.made import facts, load, record, refusal, renamed, without, write, write_table


def lines_of(rows):
    return [",".join(rows[0]), *(",".join(row.values()) for row in rows)]


FORMS = {
    "semicolons": lambda lines: [line.replace(",", ";") for line in lines],
    "a BOM and CRLF": lambda lines: ["\ufeff" + lines[0], *(line + "\r" for line in lines[1:])],
    "a title": lambda lines: ["sep=,", "File:,moods.xlsx,", ",,", *lines],
    "other names": lambda lines: ["File Name,EMOTION,Speaker ID", *lines[1:]],
    "blank rows": lambda lines: [each for line in lines for each in (line, ",,", "")],
    "stray spaces": lambda lines: [f" {line.replace(',', ' , ')}\xa0" for line in lines],
    "quotes": lambda lines: ['"' + line.replace(",", '", "') + '"' for line in lines],
    "empty columns": lambda lines: [f",{line},," for line in lines],
    "an index": lambda lines: [f"{n or ''},{line}" for n, line in enumerate(lines)],
    "two tables joined": lambda lines: [*lines[:9], lines[0], *lines[9:]],
    "backslashes": lambda lines: [line.replace("/", "\\") for line in lines],
    "mixed case": lambda lines: [*lines[:5], *(e.replace(",c", ",C") for e in lines[5:])],
}


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_table_gives_the_clean_result(rows, form, tmp_path):
    saved = write(tmp_path / "saved.csv", "\n".join(FORMS[form](lines_of(rows))))
    assert facts(load(saved)) == facts(load(write_table(tmp_path / "clean.csv", rows)))


def test_every_bad_row_and_file_is_named_at_once(rows, tmp_path):
    (tmp_path / rows[0]["path"]).unlink()
    (tmp_path / rows[1]["path"]).write_text("not audio")
    rows[2]["label"] = " "
    rows[3]["speaker"] = "Smith, Leila"
    rows[4]["path"] = ""
    message = refusal(write(tmp_path / "t.csv", "\n".join(["Moods", *lines_of(rows)])))
    assert "5 problems" in message
    causes = ["there is no file", str(tmp_path / rows[1]["path"]), "its label is empty"]
    for line, cause in enumerate([*causes, "the row has more cells", "no audio file"], start=3):
        assert f"t.csv, line {line}: {cause}" in message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header"),
        ("a.wav,calm\n", "no header"),
        ("path,label\n", "lists no utterances"),
        ("path,label,Label\n", "'label' and 'Label' mean the same"),
        ("path,label,start_frame\na.wav,x,3\n", "'start_frame' (3) counts frames"),
        ("path,label,split\na.wav,x,3\na.wav,y,test\n", "line 2: '3' is not a split"),
        ('path,text\na.wav,"so\na.wav,what\n', "line 2: a quotation mark is never closed"),
        ('path,text,start\na.wav,x,"1,250"\n', "line 2: the comma in the time '1,250'"),
        ("path,text,start,end\na.wav,x,0,8.5\n", "line 2: 0 s to 8.5 s is no span"),
        ("path,text,start,end\na.wav,x,0.5,0.2\n", "is no span"),
        ("path,text,start,end\na.wav,x,,0.2\n", "an end but no start"),
        ("path,text\na.wav,?!\n", "line 2: its text is empty"),
        ("path,label\na.wav,x\n", "is of the class 'x'"),
        ("path,text\na.wav,x\n", "the same transcript"),
        ("path,phones\na.wav,S @\n", "tokens: true"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(text, cause, tmp_path):
    record(tmp_path / "a.wav", 0, seconds=2)
    assert cause in refusal(write(tmp_path / "t.csv", text))


def test_other_files_are_named_for_what_they_are(tmp_path):
    (tmp_path / "t.csv").write_bytes("path,label\né.wav,x".encode("cp1252"))
    assert "CSV UTF-8" in refusal(tmp_path / "t.csv")
    assert "cannot be read as a workbook" in refusal(write(tmp_path / "t.xlsx", "PK"))
    assert "Git LFS" in refusal(write(tmp_path / "t.parquet", "version https"))
    assert "Save it as" in refusal(write(tmp_path / "t.ods", "PK"))
    assert "no file or folder" in refusal(tmp_path / "absent.csv:label")


@pytest.mark.parametrize("written", ["75.5", "75,5", "1:15.5", "0:01:15,500", "7.55E+01"])
def test_times(written):
    assert seconds(written) == 75.5


def test_a_comma_marks_decimals_in_a_table_with_semicolons(tmp_path):
    record(tmp_path / "a.wav", 0, seconds=5)
    lines = ["path;text;Start (s);End (s)", *(f"a.wav;{n};{n},125;{n},500" for n in range(4))]
    clips = load(write(tmp_path / "t.csv", "\n".join(lines))).clips
    assert sorted((c.start, c.end) for c in clips) == [(n + 0.125, n + 0.5) for n in range(4)]


def test_a_name_is_found_in_either_unicode_form(rows, tmp_path):
    (tmp_path / "audio").rename(tmp_path / unicodedata.normalize("NFD", "données"))
    rows = [row | {"path": row["path"].replace("audio", "données")} for row in rows]
    assert len(load(write_table(tmp_path / "t.csv", rows)).labels) == 24


@pytest.fixture
def both(rows, tmp_path):
    return write_table(tmp_path / "t.csv", [r | {"text": f"No. {n}"} for n, r in enumerate(rows)])


def test_a_label_and_a_text_are_not_chosen_between(both):
    assert f"{both}:label" in refusal(both)
    assert load(f"{both}:label").kind == "classification"
    assert facts(load(f"{both}:Label")) == facts(load(both, kind="classification"))
    assert facts(load(f"{both}:text")) == facts(load(both, kind="recognition"))
    assert "no 3" in load(f"{both}:text").labels.values()
    assert "No. 3" in load(both, tokens=True).labels.values()
    assert "Did you mean 'label'" in refusal(f"{both}:lable")
    assert "kind 'separation'" in refusal(both, kind="separation")


def test_a_column_that_never_varies_is_not_what_is_learned(rows, tmp_path):
    rows = [row | {"label": "de", "text": f"No. {n}"} for n, row in enumerate(rows)]
    assert load(write_table(tmp_path / "t.csv", rows)).kind == "recognition"


def test_speakers_are_learned_only_when_there_is_nothing_else(rows, tmp_path):
    alone = load(write_table(tmp_path / "alone.csv", without(rows, "label")))
    assert set(alone.labels.values()) == {f"speaker-{n}" for n in (1, 2, 3, 4)}
    table = write_table(tmp_path / "t.csv", renamed(rows, label="mood"))
    assert "mood or speaker" in refusal(table)
    assert set(load(f"{table}:mood").labels.values()) == {"calm", "cross"}
    assert facts(load(f"{table}:speaker")) == facts(alone)


def test_a_text_is_a_class_only_if_it_recurs(rows, tmp_path):
    rows = renamed(rows, label="text")
    table = write_table(tmp_path / "t.csv", rows)
    assert set(load(table, kind="classification").labels.values()) == {"calm", "cross"}
    write_table(table, [row | {"text": row["path"]} for row in rows])
    assert "text or speaker" in refusal(table, kind="classification")
