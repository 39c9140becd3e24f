# ruff: noqa: RUF001
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.corpora.datasets.names import as_name
from harness.suites.own.orthography import orthography_of
from harness.suites.own.text import as_characters, as_tokens, is_only_tags
from tests.datasets.made import load, without, write_table

ZWNJ, ZWJ = "\u200c", "\u200d"
# Letters, marks, joiners and punctuation of several scripts, which must meet in every order.
AWKWARD = "aEß'’`.-% \u0301\u00a0\u200b\u200c\u200d\u200f\u0640میकष\u094d中。"


@pytest.mark.parametrize(
    ("written", "normal"),
    [
        ("  L\u2019E\u0301te\u0301, c'est 'ça' !", "l'été c'est ça"),
        ("Die Straße—so groß?", "die straße so groß"),
        ("İyi", "iyi"),
        ("50% & up", "50% & up"),
        (f"\u200fمی{ZWNJ}{ZWNJ}روم{ZWNJ}، خـــوب؟", f"می{ZWNJ}روم خوب"),
        (f"क्{ZWJ}ष हिंदी।", f"क्{ZWJ}ष हिंदी"),
        (f"അവന്{ZWJ} വന്നു.", f"അവന്{ZWJ} വന്നു"),
        ("\uff21\uff22 ｶﾞｽ", "ab ガス"),
        ("ΟΔΟΣ Σ\u1fbdΑΓΑΠΩ", "οδος σ'αγαπω"),
        ("Ինչո՞ւ ո՛չ, ա՜խ", "ինչու ոչ ախ"),
        ("Işık IĞDIR, I said", "ışık ığdır i said"),
        ("\u02bbŌlelo Hawai\u02bbi \u2018quoted\u2019", "'ōlelo hawai'i quoted"),
        ("Col·legi", "col·legi"),
        ("သူ၏ စာအုပ်။", "သူ၏ စာအုပ်"),
        ("WE LEFT <COMMA> THEN ATE <PERIOD>", "we left then ate"),
        ("so {BREATH} yes", "so yes"),
        ("[noise]so[door slams]yes <unk><unk> \uff3b笑\uff3d", "so yes"),
        ("if a < b or c > d", "if a < b or c > d"),
        ("one\ttwo\nthree", "one two three"),
    ],
)
def test_characters(written, normal):
    assert as_characters(written) == normal


@pytest.mark.parametrize(
    ("normal", "typings"),
    [
        ("o'g'lim", [f"O{mark}g{mark}lim" for mark in "'`\u00b4\u2018\u2019\u02bb\u02bc\uff07"]),
        ("м'ясо", ["М\u02bcясо", "м\u2019ясо"]),
        ("ג'ירפה צה\u05f4ל", ['ג\u05f3ירפה צה"ל', "ג'ירפה צה''ל"]),
        ("น้ำดำ", ["น\u0e49\u0e4d\u0e32ดำ", "น\u0e4d\u0e49\u0e32ด\u0e4d\u0e32", "นำ\u0e49ดำ"]),
        ("แม่ที่", ["เเม่ท\u0e48\u0e35"]),
        ("ນ້ຳໝາກ", ["ນ\u0ecd\u0ec9\u0eb2ຫມາກ"]),
        ("iyi", ["İYİ", "İYİ".lower()]),
    ],
)
def test_typings_of_one_word(normal, typings):
    assert set(map(as_characters, [normal, *typings])) == {normal}


def test_only_tags():
    texts = ["<SIL>", "[noise] [music].", "[noise] yes", "...", ""]
    assert list(map(is_only_tags, texts)) == [True, True, False, False, False]


@pytest.mark.parametrize(
    ("written", "languages", "normal", "said"),
    [
        (["Irmak", "bir iki"], ["tr-TR"] * 2, ["ırmak", "bir iki"], "dotless"),
        (["Irmak", "It is"], ["Azerbaijani", "en"], ["ırmak", "it is"], "dotless"),
        (["Irmak", "altı kırk iki"], [""] * 2, ["ırmak", "altı kırk iki"], "dotless"),
        (["IRMAK", "İKİ"], [""] * 2, ["ırmak", "iki"], "dotless"),
        (["I think it is", "in İzmir"], [""] * 2, ["i think it is", "in izmir"], None),
        (["It is"], ["trv"], ["it is"], None),
        (["\u064a\u0643", "\u06cc\u06a9"], [""] * 2, ["\u06cc\u06a9"] * 2, "two ways"),
        (["\u064a\u0643"], [""], ["\u064a\u0643"], None),
        (["سړ\u064a", "سړ\u06cc"], [""] * 2, ["سړ\u064a", "سړ\u06cc"], None),
        (["Şi ţara", "și țara"], [""] * 2, ["și țara"] * 2, "two ways"),
        ([f"അവന്{ZWJ}", "അവൻ"], [""] * 2, ["അവൻ"] * 2, "two ways"),
    ],
)
def test_what_depends_on_the_language(written, languages, normal, said):
    rows = [(text, {"locale": each}) for text, each in zip(written, languages, strict=True)]
    orthography = orthography_of(rows)
    assert [orthography.normal(*row) for row in rows] == normal
    assert [said in sentence for sentence in orthography.method] == [True] * bool(said)


@given(st.text(AWKWARD) | st.text())
def test_the_unicode_form_never_matters(text):
    decomposed = unicodedata.normalize("NFD", text)
    for normal in (as_characters, as_tokens, as_name):
        assert normal(decomposed) == normal(text)


@given(st.text(AWKWARD))
def test_normal_text_stays_as_it_is(text):
    assert as_characters(as_characters(text)) == as_characters(text)


def test_tokens_keep_case_and_symbols():
    assert as_tokens(' "S  @ tʰ\ts ?') == '"S @ tʰ s ?'


@pytest.mark.parametrize(
    "names", [("Très  content", "TRE\u0300S\xa0CONTENT\u200b"), ("7", "7.0"), ("Maß", "MASS")]
)
def test_spellings_of_one_class(names):
    assert len(set(map(as_name, names))) == 1


def test_numbers_that_differ_are_different_classes():
    assert len(set(map(as_name, ["1", "10", "1.5", "1.10", "1.1", "01"]))) == 6


@pytest.mark.parametrize(
    ("written", "normal", "unspaced"),
    [
        ("今天 天气 很好、我用 Mac OS 写字。", "今天天气很好我用mac os写字", True),
        ("สวัสดี ครับ", "สวัสดีครับ", True),
        ("오늘 날씨 좋다.", "오늘 날씨 좋다", False),
        ("We flew to 北京 today", "we flew to 北京 today", False),
    ],
)
def test_unspaced_scripts(rows, written, normal, unspaced, tmp_path):
    rows = [row | {"text": f"{n}{written}"} for n, row in enumerate(without(rows, "label"))]
    task = load(write_table(tmp_path / "t.csv", rows))
    assert f"0{normal}" in task.labels.values()
    assert (task.unspaced, task.spelling) == (unspaced, "characters")
    assert ("WER means little" in task.method) == unspaced


def test_a_dataset_s_language_and_tags_reach_its_labels_and_its_method(rows, tmp_path):
    texts = ["<SIL>", *(f"Irmak [noise] bir iki {n}" for n in range(len(rows) - 1))]
    rows = without(rows, "label")
    rows = [row | {"text": text, "locale": "tr"} for row, text in zip(rows, texts, strict=True)]
    task = load(write_table(tmp_path / "t.csv", rows))
    assert set(task.labels.values()) == {f"ırmak bir iki {n}" for n in range(len(rows) - 1)}
    assert "only tags: 1." in task.method
    assert "I became the dotless i" in task.method
