"""The HTML report in headless Chromium."""

import shutil
from itertools import combinations

import pytest
from playwright.sync_api import sync_playwright

from harness.analysis.compare import compare
from harness.report.render import render
from tests.report.cases import render_comparison, troubled
from tests.samples import own_data_results, sample_results

PHONE, DESKTOP = {"width": 360, "height": 740}, {"width": 1280, "height": 900}
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]

# Each chart's frame, then the box of each label that shows.
LABEL_BOXES = """() => [...document.querySelectorAll(".chart")].map((chart) =>
    [chart, ...chart.querySelectorAll("text")]
        .map((each) => ({text: each.textContent, ...each.getBoundingClientRect().toJSON()}))
        .filter((box) => box.width))"""


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        yield launched
        launched.close()


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    one, three = sample_results(1, probes=False), sample_results(3)
    files = {
        "1": render(one, "html"),
        "3": render(three, "html"),
        "own": render(own_data_results(["fbank", "wav2vec2-960h", "whisper-tiny"]), "html"),
        "15": render(sample_results(15, tested=8), "html"),
        "awkward": render(troubled("<img src=x>" + "checkpoint_" * 12), "html"),
        "comparison": render_comparison(compare([("a", one), ("b", three)]), "html"),
    }
    folder = tmp_path_factory.mktemp("reports")
    for name, texts in files.items():
        (folder / f"{name}.html").write_text(texts["report.html"], encoding="utf-8")
    return folder


@pytest.fixture
def page(browser):
    opened = browser.new_page(viewport=DESKTOP, offline=True)
    yield opened
    opened.close()


def overlap(a, b):
    return min(a["right"], b["right"]) > max(a["left"], b["left"]) and (
        min(a["bottom"], b["bottom"]) > max(a["top"], b["top"])
    )


def overflows(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


@pytest.mark.parametrize("name", ["1", "3", "own", "15", "awkward", "comparison"])
def test_a_report_stands_alone_and_is_legible_on_a_desktop_and_a_phone(page, reports, name):
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", errors.append)
    address = (reports / f"{name}.html").as_uri()
    page.goto(address)
    page.click("#unfold")
    assert page.locator("details:not([open])").count() == 0

    for viewport in (DESKTOP, PHONE):
        page.set_viewport_size(viewport)
        assert not overflows(page)
        charts = page.evaluate(LABEL_BOXES)
        assert len(charts) >= 3
        for frame, *labels in charts:
            assert not [(a["text"], b["text"]) for a, b in combinations(labels, 2) if overlap(a, b)]
            for label in labels:
                assert frame["left"] <= label["left"] < label["right"] <= frame["right"], label
                assert label["height"] >= 11
    assert requests == [address]
    assert errors == []


def test_a_phone_s_first_screen_holds_the_whole_answer(page, reports):
    page.set_viewport_size({"width": 390, "height": 664})
    page.goto((reports / "own.html").as_uri())
    table = page.locator("#table-answer-1 table")
    assert "tied" in table.inner_text()
    for box in (table.bounding_box(), page.locator("#table-answer-1 + p").bounding_box()):
        assert box["x"] + box["width"] <= 390
        assert box["y"] + box["height"] <= 664


def test_tables_sort_by_value_with_the_keyboard_and_keep_empty_cells_last(page, reports):
    page.goto((reports / "15.html").as_uri())
    table = page.locator("#table-summary")

    def column(number):
        cells = table.locator(f"tbody tr > :nth-child({number})").all_text_contents()
        return [int(cell.replace(",", "")) if cell else None for cell in cells]

    before = column(3)
    table.get_by_role("button", name="upstream_macs").press("Enter")
    assert column(3) == sorted(before) != before
    page.keyboard.press("Enter")
    assert column(3) == sorted(before, reverse=True)
    assert table.locator("[aria-sort=descending]").all_text_contents() == ["upstream_macs"]

    published = table.locator("tbody tr > :nth-child(5)")
    filled = len(list(filter(None, published.all_text_contents())))
    table.get_by_role("button", name="Published").click()
    assert published.all_text_contents()[filled:] == [""] * (15 - filled) != []

    table.get_by_role("button", name="Model").click()
    names = table.locator("tbody th").all_text_contents()
    assert names.index("step-9000") + 1 == names.index("step-10000")


def test_dark_mode_is_dark_but_prints_on_white_with_no_table_cut_off(page, reports):
    def brightness():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(colour.removeprefix("rgb(").partition(",")[0])

    page.goto((reports / "awkward.html").as_uri())
    page.click("#unfold")
    assert brightness() == 255
    page.emulate_media(color_scheme="dark")
    assert brightness() < 40
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 1000})  # A4 within its margins.
    assert brightness() == 255
    assert not overflows(page)
