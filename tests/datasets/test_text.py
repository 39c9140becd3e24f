import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.corpora.datasets.names import as_name
from harness.suites.own.text import as_characters, as_tokens
from tests.datasets.made import load, without, write_table

ZWNJ, ZWJ = "\u200c", "\u200d"
# Letters, marks, joiners and punctuation of several scripts, which must meet in every order.
AWKWARD = "aEß'’`.-% \u0301\u00a0\u200b\u200c\u200d\u200f\u0640میकष\u094d中。"  # noqa: RUF001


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
        ("one\ttwo\nthree", "one two three"),
    ],
)
def test_characters(written, normal):
    assert as_characters(written) == normal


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
