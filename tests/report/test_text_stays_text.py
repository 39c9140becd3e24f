"""A name, an id or an error message must never become markup, a formula or a command."""

import csv
import io
import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from harness.report import escaping
from harness.report.render import render
from tests.report.cases import MARKDOWN, Page, html_page, markdown_page, terminal, troubled

PIECES = [
    *"\\`*_[]<>|&~$#@%^{}=+-!:\"'.,; \n\r\t",
    *("</script>", "<img src=x onerror=f()>", "<!--", "&amp;", "[a](b)", "**", "~~", "```", "1."),
    *("\\input{x}", "{{ 7 }}", "[bold]", "\x1b[2J", "\u202e", "http://a.b", "é", "a", "7"),
]
awkward = st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join).filter(str.strip)

LATEX_ESCAPE = re.compile(r"\\text[a-z]+\{\}|\\[#$%&_{}]|\{[][*]\}|(?<=-)\{\}|\$\\[a-z]+\$")


def latex_skeleton(files):
    """The commands and special characters that TeX would act on."""
    text = LATEX_ESCAPE.sub("", files["tables.tex"] + files["methods.tex"])
    return re.findall(r"\\[a-zA-Z]+|[\\#$%&_{}^~\[\]*<>|\n]", text)


@pytest.fixture(scope="module")
def plain():
    results = troubled("plain")
    return {
        "html": html_page(results).tags,
        "md": markdown_page(results).tags,
        "latex": latex_skeleton(render(results, "latex")),
    }


@settings(max_examples=5)
@given(text=awkward)
@example(text="".join(PIECES))
@example(text="=SUM(A1)")
def test_users_text_changes_no_format_s_structure(plain, text):
    results = troubled(text)
    line = escaping.one_line(text)

    page = html_page(results)
    assert page.tags == plain["html"]
    assert line in [" ".join(cell.split()) for cell in page.cells]

    page = markdown_page(results)
    assert page.tags == plain["md"]
    assert line in page.cells

    assert latex_skeleton(render(results, "latex")) == plain["latex"]

    for table in render(results, "csv").values():
        rows = list(csv.reader(io.StringIO(table), quoting=csv.QUOTE_NONNUMERIC))
        assert {len(row) for row in rows} == {len(rows[0])}
        words = [cell for row in rows for cell in row if isinstance(cell, str)]
        assert not [word for word in words if word.lstrip().startswith(tuple("=+-@"))]

    shown = terminal(results)
    assert f"{line} failed" in " ".join(shown.split())
    assert not re.search("[\x1b\r\u202e]", shown)


@settings(max_examples=300)
@given(text=awkward | st.text(min_size=1).filter(str.strip))
def test_markdown_reads_back_the_text_that_it_was_given(text):
    page = Page(MARKDOWN.render(escaping.markdown(text)))
    assert page.tags == [("p",)]
    assert page.text == escaping.one_line(text) + "\n"


def test_ordinary_names_stay_readable_in_markdown_source():
    text = "wav2vec2-960h, upstream_macs 1,665,522,780,160 (v1.2)"
    assert escaping.markdown(text) == text


def test_latex_specials_are_spelt_out():
    assert escaping.latex("[a_b] 5% & $x^2$ --") == (
        r"{[}a\_b{]} 5\% \& \$x\textasciicircum{}2\$ -{}-"
    )


@pytest.mark.parametrize("text", ["=1+1", "+a", "-a", "@a", " \t=a", "\n=a"])
def test_a_spreadsheet_cell_keeps_its_text_behind_a_quote(text):
    assert escaping.spreadsheet(text) == f"'{text.strip()}"
