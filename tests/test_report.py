"""The page in a real browser, and the plots."""

import io
import re
import shutil
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

import featurechoice as fc
from featurechoice.data.tables import read_table
from featurechoice.report import facts

MARKUP = '</script><img src="x" onerror="window.broken=1"><b>'
FEATURES = [f"Tone {MARKUP}", r"Cost in $ and $\frac{", "=1+1", "日本語"]
IDS = ["=2+2", f"id{MARKUP}", "007", *(f"essay{i}" for i in range(57))]
pytestmark = pytest.mark.xdist_group("report")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    verdicts, truth = fc.simulate(60, 4, 20, spread=2, gamma=-1.5)
    names, side = dict(zip(truth.index, IDS, strict=True)), {1: "first", -1: "second"}
    phrases = [f"phrase {k} {MARKUP}" for k in range(4)]
    records = [
        {
            "first": names[first],
            "second": names[second],
            "overall": side.get(np.sign(sum(cells)), "tie"),
            "differences": [
                {"feature": phrase, "winner": side[cell], "evidence": f"seen {MARKUP}"}
                for phrase, cell in zip(phrases, cells, strict=True)
                if cell
            ],
        }
        for first, second, *cells in verdicts.itertuples(index=False)
    ]
    items = pd.DataFrame(
        {"id": IDS, "text": [f"{MARKUP} text {'zebra ' * (i % 20 == 0)}" + "w " * i for i in range(60)]}
    )
    codebook = pd.DataFrame({"phrase": phrases, "feature": FEATURES, "sign": 1})
    return fc.audit(records, items=items, codebook=codebook, out=tmp_path_factory.mktemp("report"))


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])


@contextmanager
def opened(browser, run):
    """Fails the test on any console error, any request and any markup that came to life."""
    page, faults, address = browser.new_page(), [], (run.path / "report.html").as_uri()
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on(
        "request", lambda r: r.url == address or r.url.startswith(("data:", "blob:")) or faults.append(r.url)
    )
    page.goto(address)
    yield page
    assert faults == []
    assert page.locator("img[src=x]").count() == 0 and page.evaluate("window.broken") is None
    page.close()


@pytest.fixture
def page(browser, run):
    with opened(browser, run) as page:
        yield page


def shown_ids(page):
    return page.locator("#items tbody td:first-child").all_text_contents()


def test_it_opens_with_the_rubric_and_every_picture_draws(page):
    assert page.locator("article h3").all_text_contents() == FEATURES
    expect(page.locator("article q").first).to_have_text(f"seen {MARKUP}")
    assert page.evaluate("[...document.images].map((image) => image.naturalWidth > 0)") == [True] * 5


def test_sorting_searching_and_paging(page, run):
    order = list(run.scores["=1+1"].sort_values(ascending=False).index)
    page.locator("#items th").get_by_text("=1+1").click()
    assert shown_ids(page) == order[:25]
    page.click("#next")
    assert shown_ids(page) == order[25:50]
    page.locator("#items th").get_by_text("=1+1").click()
    assert shown_ids(page) == order[::-1][:25]
    page.fill("#search", "ZEBRA")
    assert sorted(shown_ids(page)) == sorted(IDS[::20])


def test_an_item_shows_its_text_and_the_comparisons_behind_a_score(page, run):
    page.fill("#search", "id</script>")
    page.click("#items tbody button")
    expect(page.locator("dialog .text")).to_contain_text(f"{MARKUP} text")
    page.locator("dialog summary").first.click()
    cells = run.verdicts[FEATURES[0]]
    signs = pd.concat([cells[run.verdicts["first"] == IDS[1]], -cells[run.verdicts["second"] == IDS[1]]])
    found = page.locator("dialog details[open] strong").all_text_contents()
    assert (found.count("More"), found.count("Less")) == (sum(signs > 0), sum(signs < 0))


def test_a_weight_reranks_and_the_download_is_inert(page, run, tmp_path):
    page.click("#zero")
    page.locator("#weights input").nth(1).fill("-2")
    order = list(run.scores[FEATURES[1]].sort_values().index)
    assert shown_ids(page) == order[:25]
    with page.expect_download() as download:
        page.click("#download")
    download.value.save_as(tmp_path / "ranking.csv")
    assert '"\'=2+2"' in (tmp_path / "ranking.csv").read_text(encoding="utf-8")
    table = read_table(tmp_path / "ranking.csv")
    assert list(table["item"]) == order
    exact = run.ranks().set_index(["feature", "item"]).loc[FEATURES[1]].loc[order]
    assert np.abs(table["rank_lower"].astype(int).to_numpy() - (61 - exact["upper"])).mean() < 1.5


def test_side_by_side_marks_what_is_beyond_noise_and_explains_the_decision(page, run):
    high, low = run.scores[FEATURES[3]].idxmax(), run.scores[FEATURES[3]].idxmin()
    page.fill("#left", high)
    page.fill("#right", low)
    exact = run.difference(high, low)
    marked = page.locator("#difference tr.real td:first-child").all_text_contents()
    assert set(marked) == set(exact.index[exact["lower"] * exact["upper"] > 0]) >= {FEATURES[3]}
    expect(page.locator("#difference table").nth(1).locator("td").first).to_have_text(
        run.audit.explain(high, low).index[0]
    )


def test_a_phone_does_not_scroll_sideways(page):
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 375


@pytest.mark.filterwarnings("ignore:Glyph")
def test_plots_are_figures_whatever_the_names_hold(run):
    figures = [
        plot(run)
        for plot in (fc.plots.reliability, fc.plots.correlations, fc.plots.calibration, fc.plots.audit)
    ]
    for figure in [*figures, fc.plots.scores(run, FEATURES[1])]:
        figure.savefig(io.BytesIO())
    assert [bar.get_width() for bar in figures[0].axes[0].patches] == sorted(
        run.features["reliability"], reverse=True
    )
    assert figures[0]._repr_png_().startswith(b"\x89PNG")
    assert "<img" not in run._repr_html_() + run.audit._repr_html_()


@pytest.mark.filterwarnings("ignore::featurechoice.FeatureChoiceWarning")
def test_the_evidence_says_which_text_it_describes_and_gives_the_rating(browser, tmp_path):
    verdicts, truth = fc.simulate(20, 2, 10, spread=3, gamma=0)
    ratings = pd.DataFrame({"id": truth.index, "clarity": truth.iloc[:, 0].round().to_numpy() + 20})
    phrases = {"clarity": 1, "errors": -1}
    records = [
        {
            "first": first,
            "second": second,
            "differences": [
                {"feature": phrase, "winner": side, "evidence": first if side == "first" else second}
                for (phrase, sign), cell in zip(phrases.items(), cells, strict=True)
                if cell and (side := "first" if cell * sign > 0 else "second")
            ],
        }
        for first, second, *cells in verdicts.itertuples(index=False)
    ]
    codebook = pd.DataFrame({"phrase": list(phrases), "feature": ["clarity", "accuracy"], "sign": [1, -1]})
    run = fc.analyze(
        records, codebook=codebook, ratings=ratings, out=tmp_path, keep_all=True, calibrate=False
    )
    with opened(browser, run) as page:
        quotes = page.locator("article dd").all_text_contents()
        page.locator("article [data-item]").first.click()
        lines = page.locator("dialog li:has(q)").all_text_contents()
        rated = page.locator("dialog li", has_text="Rated").all_text_contents()
    # Each piece of evidence is the id of the text that it describes.
    found = [re.fullmatch(r"(\S+) has (\w+) than [^.:]+(?:\. On (\S+))?: (\S+)", quote) for quote in quotes]
    assert [(match[2], bool(match[3])) for match in found[::2]] == [
        ("more", False),
        ("less", True),
        ("more", True),
        ("less", False),
    ]
    assert all(match[4] == (match[3] or match[1]) for match in found)
    assert lines and all(re.search(r"\. (\S+) has more of “\w+”: \1 ", line) for line in lines)
    rating = ratings.set_index("id").loc[found[0][1], "clarity"]
    assert rated == [f"Rated {rating:.0f} when read alone."]


def test_the_length_check_is_offered_wherever_a_length_gap_is_known(run):
    textless = replace(run, items=None)
    assert "--winner x_length_gap" in (run.path / "report.html").read_text(encoding="utf-8")
    assert not facts.length_untested(textless)
    assert facts.length_untested(replace(textless, verdicts=run.verdicts.assign(x_length_gap=0.1)))
