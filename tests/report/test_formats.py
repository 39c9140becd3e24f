import os
import re
import shutil
import subprocess

import pytest

from harness.analysis.compare import compare
from harness.errors import InputError
from harness.report.compose import run_document
from harness.report.render import TEXT_FORMATS, render, report_files
from tests.report.cases import (
    Page,
    changed,
    csv_rows,
    html_page,
    markdown_page,
    render_comparison,
)
from tests.samples import sample_results
from tests.support import ROOT

RENDER_ELSEWHERE = """
import sys
from pathlib import Path
from harness.report.render import TEXT_FORMATS, render
import harness.report.summary
from harness.results.run import Results
results = Results.read(Path("results.json"))
for format in TEXT_FORMATS:
    for name, text in render(results, format).items():
        Path(name).write_text(text, encoding="utf-8")
assert not {"numpy", "scipy"} & set(sys.modules)
"""


@pytest.fixture(scope="module")
def fifteen():
    return sample_results(15, tested=8)


def test_another_process_renders_the_same_bytes_without_numpy(fifteen, tmp_path):
    fifteen.write(tmp_path / "results.json")
    elsewhere = {**os.environ, "PYTHONHASHSEED": "7", "TZ": "Asia/Taipei"}
    python = ROOT / ".venv" / "bin" / "python"
    subprocess.run([python, "-c", RENDER_ELSEWHERE], cwd=tmp_path, env=elsewhere, check=True)
    for format in TEXT_FORMATS:
        for name, text in render(fifteen, format).items():
            assert (tmp_path / name).read_text(encoding="utf-8") == text


def test_fifteen_models_fit_in_three_megabytes(fifteen):
    assert len(render(fifteen, "html")["report.html"].encode()) < 3_000_000


def test_markdown_has_every_cell_that_html_has():
    results = sample_results(3, tested=4)

    def bare(page):
        return [re.sub(r"[\s()]", "", cell) for cell in page.cells]

    assert bare(markdown_page(results)) == bare(html_page(results))


def test_csv_holds_unrounded_numbers_that_add_up(fifteen):
    model = fifteen.models[1]

    def column(table, header):
        return [row[header] for row in csv_rows(fifteen, table) if row["Model"] == model.name]

    assert column("summary", "upstream_macs") == [str(model.cost.upstream_macs)]
    assert column("quality", "ASR WER (%)") == [repr(model.tasks["asr"]["wer"])]
    for parts in (("utterances", "Upstream"), ("modules", "MACs"), ("buckets", "upstream_macs")):
        assert sum(map(int, column(*parts))) == model.cost.upstream_macs
    assert column("tasks", "Part")[-1] == "layer mix"
    assert column("tasks", "MACs")[-1] == str(model.cost.mix_macs)
    assert column("tasks", "Total with upstream") == [*map(str, model.cost.total_macs.values()), ""]


def test_latex_tables_are_well_formed_and_every_citation_resolves(fifteen):
    files = render(fifteen, "latex")
    tables = re.findall(
        r"\\begin\{tabular\}\{([lr]+)\}\n\\toprule\n(.*?)\\bottomrule", files["tables.tex"], re.S
    )
    assert len(tables) == files["tables.tex"].count(r"\caption") > 5
    for columns, body in tables:
        for line in body.replace("\\midrule\n", "").splitlines():
            assert line.endswith(r"\\")
            assert line.count("&") == len(columns) - 1
    for text in files.values():
        assert text.isascii()
        assert text.count("{") == text.count("}")
    cited = re.findall(r"\\cite\{(\w+)\}", files["methods.tex"])
    assert (
        list(dict.fromkeys(cited))
        == re.findall(r"^@\w+\{(\w+),", files["references.bib"], re.M)
        != []
    )


def test_an_unknown_format_gets_a_suggestion(fifteen):
    with pytest.raises(InputError, match="Did you mean 'latex'"):
        render(fifteen, "tex")


def test_a_comparison_keeps_protocols_apart_each_with_its_spearman_figure():
    many = sample_results(8)
    few = changed(sample_results(names=["fbank", "x-1", "x-2"], tested=4), protocol="other-1")
    comparison = compare([("monday", many), ("tuesday", few)])
    html = render_comparison(comparison, "html")["report.html"]
    first, second = (Page(half).text for half in html.split('id="group-2-top"'))
    assert f"scores: {comparison.groups[0].spearman.rho:.3f}, over 7 models" in first
    assert "There is no Spearman correlation" in second
    assert "x-1" not in first
    assert "hubert" not in second
    anchors = re.findall(r' id="([^"]+)"', html)
    assert len(anchors) == len(set(anchors))
    files = render_comparison(comparison, "csv")
    assert "x-1" in files["group-2-quality.csv"]
    assert "x-1" not in files["group-1-quality.csv"]
    assert "## Group 2: protocol other-1" in render_comparison(comparison, "md")["report.md"]
    assert "tab:group-2-quality" in render_comparison(comparison, "latex")["tables.tex"]


def test_the_latex_compiles_with_its_citations(tmp_path):
    if not shutil.which("pdflatex"):
        pytest.skip("no pdflatex")
    results = sample_results(names=["fbank", "50% & {odd}_$name^~#", "b"], probes="linear")
    for name, text in render(results, "latex").items():
        (tmp_path / name).write_text(text)
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}\input{methods}"
        r"\input{tables}\bibliographystyle{plain}\bibliography{references}\end{document}"
    )
    latex = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper"]
    for command in (latex, ["bibtex", "paper"], latex, latex):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
        assert done.returncode == 0, done.stdout
    assert "undefined" not in done.stdout


def test_one_table_has_size_cost_and_quality_in_human_units(fifteen):
    model, row = fifteen.models[1], csv_rows(fifteen, "paper")[1]
    assert float(row["Parameters (M)"]) == model.cost.params / 1e6
    assert float(row["GMACs"]) == model.cost.upstream_macs / 1e9
    assert float(row["SID accuracy (%)"]) == model.tasks["sid"]["accuracy"]
    assert "{tab:paper}" in render(fifteen, "latex")["tables.tex"]


@pytest.mark.parametrize("probes", [True, "linear"])
def test_no_cell_of_a_csv_holds_several_numbers(probes):
    results = sample_results(3, probes=probes, tested=8, seeds=2, rates=(1e-4, 1e-3))
    for text in render(results, "csv").values():
        assert not re.search(r'"[-\d.]+(?:,|:| to)? [-\d.]+', text)


def test_every_chart_becomes_a_pdf_and_a_png_one_column_wide():
    results = sample_results(names=["fbank", r"_a $\frac$", "b"], probes="linear", tested=8)
    files = report_files(run_document(results), ["figures"])
    charts = render(results, "html")["report.html"].count('role="img"')
    stems = {name.rpartition(".")[0] for name in files}
    assert len(files) == 2 * len(stems) == 2 * charts > 10
    for stem in stems:
        assert files[f"{stem}.pdf"].startswith(b"%PDF")
        assert int.from_bytes(files[f"{stem}.png"][16:20]) == 990  # 3.3 inches at 300 dpi
