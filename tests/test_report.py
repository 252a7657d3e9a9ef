"""The page in a real browser. One fitted run and one browser serve all the tests."""

import io
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright
from pypdf import PdfReader

import featurechoice as fc
from featurechoice.data.rationales import NamedDifference
from featurechoice.data.tables import read_table
from featurechoice.report import diagnostics, payload, render
from featurechoice.report.guides import Guide

MARKUP = '</script><img src="x" onerror="window.broken=1"><b>'
FEATURES = [f"Tone {MARKUP}", r"Cost in $ and $\frac{", "=1+1", "日本語"]
TONE, COST, SUM, UNRATED = FEATURES
IDS = ["=2+2", f"id{MARKUP}", "007", "a/b #1", *(f"Essay{i}" for i in range(56))]
GUIDE = "Count them. 0: none at all (as in another's words); 5: a fair number; 10: very many. Ignore length."
PHONE = {"viewport": {"width": 375, "height": 700}, "has_touch": True, "is_mobile": True}
VIEWS = ["overview", "rubric", "shortlist", "text/Essay1", "pair", "groups", "checks"]
pytestmark = pytest.mark.xdist_group("report")


def passage(i, k):
    return f"passage {k} of author{i}"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    verdicts, truth = fc.simulate(60, 4, 12, spread=2, gamma=-1.5)
    row, side = {item: i for i, item in enumerate(truth.index)}, {1: "first", -1: "second"}
    rng, values = np.random.default_rng(0), truth.to_numpy()
    phrases, worth = [f"phrase {k} {MARKUP}" for k in range(4)], values @ [1, -0.6, 0, 0.3]
    records = []
    for first, second, *cells in verdicts.itertuples(index=False):
        i, j = row[first], row[second]
        differences = [
            {"feature": phrases[k], "winner": side[cell], "evidence": passage(i if cell > 0 else j, k)}
            for k, cell in enumerate(cells)
            if cell
        ]
        overall = side[np.sign(worth[i] - worth[j] + rng.logistic())]
        records.append({"first": IDS[i], "second": IDS[j], "overall": overall, "differences": differences})
    passages = [". ".join(passage(i, k) for k in range(4)) for i in range(60)]
    texts = [f"\N{CAT} {MARKUP} {'zebra ' * (i % 20 == 0)}{passages[i]}. {'End ' * i}" for i in range(60)]
    ratings = (5 + values[:, :3] + rng.normal(0, 0.7, (60, 3))).round().clip(0, 10)
    folder = tmp_path_factory.mktemp("report")
    fc.analyze(
        records,
        items=pd.DataFrame({"id": IDS, "text": texts, "half": np.where(values[:, 0] > 0, "Red", MARKUP)}),
        codebook=pd.DataFrame({"phrase": phrases, "feature": FEATURES, "sign": 1}),
        ratings=pd.DataFrame(ratings, columns=FEATURES[:3]).assign(id=IDS),
        calibrate=False,
        out=folder,
    )
    pd.DataFrame({"feature": FEATURES[:3], "guide": GUIDE}).to_csv(folder / "guides.csv", index=False)
    fc.groups(folder, by="half")
    return fc.load(folder)


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])


@contextmanager
def opened(browser, path, view="shortlist", **device):
    """Fails the test on any console error, any request and any markup that came to life."""
    page, faults = browser.new_page(**device), []
    page.set_default_timeout(10_000)
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("request", lambda r: r.url.startswith((path.as_uri(), "data:", "blob:")) or faults.append(r.url))
    page.goto(f"{path.as_uri()}#{view}")
    yield page
    assert faults == []
    assert page.locator("img").count() == 0 and page.evaluate("window.broken") is None
    page.close()


@pytest.fixture
def page(browser, run):
    with opened(browser, run.path / "report.html") as page:
        yield page


@pytest.fixture
def variant(browser, tmp_path):
    """Opens the page of a run that was changed in memory."""

    def open_it(run, view):
        (tmp_path / "variant.html").write_text(render(run), "utf-8")
        return opened(browser, tmp_path / "variant.html", view)

    return open_it


def go(page, view):
    page.evaluate("view => { location.hash = view }", view)
    expect(page.locator(f"#{view.split('/')[0]}")).to_be_visible()


def weight(page, feature):
    return page.locator(f"#weight-{FEATURES.index(feature)}")


def weigh(page, weights):
    page.click("#clear-weights")
    for feature, value in weights.items():
        weight(page, feature).fill(str(value))


def listed(page):
    return page.locator("#list tbody th").all_text_contents()


def saved(page, button, path):
    with page.expect_download() as download:
        page.click(button)
    download.value.save_as(path)
    return path


def printed(page):
    """The words on paper, and the size in points of the smallest."""
    sizes = []

    def note(words, matrix, text_matrix, _font, size):
        sizes.extend([abs(size * matrix[0] * text_matrix[0])] * bool(words.strip()))

    sheets = PdfReader(io.BytesIO(page.pdf(format="A4"))).pages
    return " ".join(" ".join(sheet.extract_text(visitor_text=note) for sheet in sheets).split()), min(sizes)


def quotations(page):
    """Every quotation in the rubric, the texts' views and their feedback, with the id that it is under."""
    return page.evaluate(
        """() => {
          const all = (root, selector) => [...root.querySelectorAll(selector)].map((e) => e.textContent);
          const quoted = (root) => all(root, "q, mark");
          const marked = (root) => all(root, ".case, .parts").flatMap((line) =>
            [...line.matchAll(/["“]([^"”]+)["”]/g)].map((match) => match[1]));
          const examples = [...document.querySelectorAll(".example")].flatMap((example) =>
            quoted(example).map((words) => [example.dataset.item, words]));
          return examples.concat(ids.flatMap((id) => {
            showText([id]);
            return [...quoted(byId("text")), ...marked(byId("text"))].map((words) => [id, words]);
          }));
        }"""
    )


def test_the_first_screen_says_what_matters_in_which_direction_and_how_far_to_trust_it(page, run):
    go(page, "overview")
    counts = run.summary["counts"]
    expect(page.locator("#overview .lede")).to_contain_text(
        f"{counts['items']} texts were scored on {counts['kept_features']} features from "
        f"{counts['comparisons']} comparisons"
    )
    assert page.locator(".matters a").all_text_contents()[:2] == [TONE, COST]
    assert page.locator(".direction").all_text_contents()[:2] == ["more is better", "less is better"]
    expect(page.get_by_text("Intervals cover the judge's noise, not its bias")).to_be_in_viewport()
    assert page.locator("#leaders a.id").all_text_contents() == list(run.overall.nsmallest(5, "rank")["item"])


def test_the_rubric_has_guides_spreads_and_examples_from_the_ends(page, run):
    card = page.locator("#rubric-0")
    assert card.locator("dd").all_text_contents()[:2] == ["very many", "a fair number"]
    assert sum(int(count or 0) for count in card.locator(".histogram b").all_text_contents()) == 60
    high, low = (run.levels.loc[item, TONE] for item in card.locator(".example a").all_text_contents())
    assert high >= run.levels[TONE].max() - 1.5 and low <= run.levels[TONE].min() + 1.5
    expect(page.locator("#rubric-3 .example").first).to_contain_text("percentile")


def test_totals_places_and_levels_agree_with_python(page, run, tmp_path):
    page.check("#all-texts")
    weights = {TONE: 2, COST: -1, UNRATED: 0.5}
    for expected in (run.overall, run.total(weights)):
        table = read_table(saved(page, "#download", tmp_path / "list.csv")).set_index("item").astype(float)
        expected = expected.set_index("item").loc[table.index]
        assert list(table["rank"]) == list(expected["rank"]) == list(range(1, 61))
        assert np.allclose(
            table[["total", "lower", "upper"]], expected[["score", "lower", "upper"]], atol=0.005
        )
        bounds = ["rank_lower", "rank_upper"]
        assert (table[bounds] - expected[bounds]).abs().to_numpy().mean() < 0.7
        assert table["chance_of_top_10"].sum() == pytest.approx(10, abs=0.3)
        weigh(page, weights)
    assert np.allclose(table[f"{TONE} (weight 2)"], run.levels.loc[table.index, TONE], atol=0.051)
    go(page, "text/Essay1/0")
    level = run.intervals.set_index(["item", "feature"]).loc["Essay1", TONE]
    expect(page.locator("#text details[open]")).to_contain_text(
        f"plausibly {level['level_lower']:.1f} to {level['level_upper']:.1f}"
    )


def test_choices_survive_reload_and_back_and_travel_in_a_copy(browser, page, run, tmp_path):
    def assert_kept(page):
        expect(page.locator("#list")).to_be_visible()
        assert [weight(page, name).input_value() for name in FEATURES] == ["0", "-2", "0", "0"]
        assert listed(page) == list(run.scores[COST].nsmallest(4).index)

    page.click("#list a >> nth=0")
    page.click("nav >> text=Shortlist")
    weigh(page, {COST: -2})
    page.fill("#cut", "4")
    page.reload()
    assert_kept(page)
    page.go_back()
    page.go_back()  # To where the reader was before choosing.
    assert_kept(page)
    page.goto("about:blank")
    page.go_back()
    assert_kept(page)
    with opened(browser, saved(page, "#save-copy", tmp_path / "copy.html")) as elsewhere:
        assert_kept(elsewhere)
        assert elsewhere.locator("#weights li").count() == 4


def test_choices_survive_a_reload_where_storage_is_refused(page):
    page.add_init_script("Object.defineProperty(window, 'localStorage', { get() { throw new Error() } })")
    page.reload()
    page.fill("#cut", "3")
    page.reload()
    assert len(listed(page)) == 3


def test_a_search_finds_words_in_any_order_and_case_and_downloads_what_is_shown(page, tmp_path):
    weigh(page, {SUM: 1})
    page.fill("#search", "passage ZEBRA")
    assert sorted(listed(page)) == sorted(IDS[::20])
    path = saved(page, "#download", tmp_path / "list.csv")
    assert '"\'=2+2"' in path.read_text("utf-8") and '"\'=1+1 (weight 1)"' in path.read_text("utf-8")
    table = read_table(path)
    assert list(table["item"]) == listed(page) and table.shape[1] == 9
    page.fill("#search", "essay55")
    assert listed(page) == ["Essay55"]
    page.fill("#search", "a/b")
    page.click("#list a")
    expect(page.locator("#text h1").first).to_have_text("a/b #1")


def test_the_keyboard_has_a_short_path_and_keeps_its_place(page, run):
    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    page.goto(page.url.split("#")[0])
    press("Tab", "Tab", "Tab", "Enter")
    expect(page.locator("#shortlist h1")).to_be_focused()
    press("Tab", "5", "Tab", "Tab", "Enter")
    assert len(listed(page)) == 5
    before = float(weight(page, TONE).input_value())
    press("ArrowUp")
    expect(weight(page, TONE)).to_be_focused()
    assert 0 < float(weight(page, TONE).input_value()) - before <= 0.5
    page.locator("#list thead button", has_text=COST).press("Enter")
    expect(page.locator("#list thead button", has_text=COST)).to_be_focused()
    assert run.scores.loc[listed(page), COST].is_monotonic_decreasing
    link = page.locator("#list a").nth(2)
    link.press("Enter")
    expect(page.locator("#text h1").first).to_be_focused()
    page.go_back()
    expect(link).to_be_focused()


def test_a_phone_scrolls_past_the_weights_and_never_sideways(browser, run):
    with opened(browser, run.path / "report.html", **PHONE) as page:
        page.tap("#weighting summary")
        before, box = weight(page, COST).input_value(), weight(page, COST).bounding_box()
        finger = page.context.new_cdp_session(page)
        for step, kind in enumerate(["touchStart", *["touchMove"] * 8]):
            point = {"x": box["x"] + 10 + step, "y": box["y"] + 10 - 20 * step}
            finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
        finger.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        assert page.evaluate("scrollY") > 50 and weight(page, COST).input_value() == before
        for view in VIEWS:
            go(page, view)
            assert page.evaluate("document.documentElement.scrollWidth") == 375, view


def test_every_view_passes_the_accessibility_check(page):
    for view in VIEWS:
        go(page, view)
        found = Axe().run(page)
        assert found.violations_count == 0, found.generate_report()


def test_a_low_score_is_defended_by_its_guide_its_passage_or_none_and_its_comparisons(page, run):
    for item in (run.scores[TONE].idxmin(), run.scores[TONE].idxmax()):
        go(page, "shortlist")
        page.evaluate("id => { location.hash = address('text', findText(id)) + '/0' }", item)
        case = page.locator("#text details[open]")
        expect(case.locator(".value strong")).to_have_text(f"{run.levels.loc[item, TONE]:.1f}")
        cells = run.verdicts[TONE]
        signs = pd.concat([cells[run.verdicts["first"] == item], -cells[run.verdicts["second"] == item]])
        found = case.locator("li strong").all_text_contents()
        assert (found.count("More"), found.count("Less")) == (sum(signs > 0), sum(signs < 0))
        if (signs > 0).any():
            expect(case.locator(".here").first).to_contain_text("very many")
            expect(page.locator(".reading mark.chosen")).to_have_text(passage(IDS.index(item), 0))
        else:
            expect(case.locator(".here").last).to_contain_text("none at all")
            expect(case.locator(".absence")).to_contain_text("No passage")


def test_paper_gets_the_shortlist_or_one_authors_feedback_legibly(page):
    weigh(page, {TONE: 2, COST: -1, SUM: 1})
    page.fill("#search", "essay1")
    words, smallest = printed(page)
    assert smallest >= 8 and "Essay19" in words and "Essay20" not in words and "Methods" not in words
    go(page, "text/Essay0")
    words, smallest = printed(page)
    assert smallest >= 8 and "Feedback on Essay0" in words and words.count("author4") > 4
    assert words.count("Essay") == 1 and words.count("author") == words.count("author4")
    assert "Count them." in words and "another" not in words and "Red" not in words


def test_side_by_side_follows_the_weights_and_says_whether_the_totals_differ(page, run):
    order = run.scores[COST].drop(IDS[:4]).sort_values().index
    for sign, ahead in ((1, order[-1]), (-1, order[0])):
        go(page, "shortlist")
        weigh(page, {COST: sign})
        go(page, "pair")
        page.fill("#left", order[0].lower())
        page.fill("#right", order[-1].upper())
        expect(page.locator(".verdict h2")).to_have_text(f"The totals differ: {ahead} is ahead.")
        expect(page.locator(".differences .name").first).to_have_text(COST)
    exact = run.difference(order[0], order[-1])
    marked = page.locator(".differences .real .name").all_text_contents()
    assert {COST} <= set(marked) <= set(exact.index[exact["lower"] * exact["upper"] > 0])
    go(page, f"pair/{order[30]}/{order[31]}")
    expect(page.locator(".verdict h2")).to_have_text("The totals are too close to call.")


def test_evidence_that_quotes_the_wrong_text_or_none_is_never_a_quotation_of_this_one(variant, run):
    def muddled(number, record):
        rows = IDS.index(record.first), IDS.index(record.second)
        kinds = ['"{1}"', "{0} versus {1}", 'Writes "words of nobody" and \u201c{1}\u201d', "A paraphrase"]
        evidence = kinds[number % 4].format(*(passage(row, 0) for row in rows))
        return [
            NamedDifference(feature=d.feature, winner=d.winner, evidence=evidence) for d in record.differences
        ]

    records = [r.model_copy(update={"differences": muddled(n, r)}) for n, r in enumerate(run.rationales)]
    with variant(replace(run, rationales=records), "text/Essay0") as page:
        shown = page.locator("#text").text_content()
        found = quotations(page)
    texts = run.items.set_index("id")["text"]
    assert len(found) > 200 and all(words in texts[item] for item, words in found)
    assert shown.count("author") == shown.count("author4")


def test_every_quotation_in_the_demo_occurs_in_the_text_that_it_stands_under(browser, tmp_path):
    demo = fc.demo(out=tmp_path, calibrate=False)
    with opened(browser, demo.path / "report.html", "overview") as page:
        expect(page.locator("#overview .lede")).to_contain_text("a language model")
        found = quotations(page)
    texts = demo.items.set_index("id")["text"]
    assert len(found) > 1000 and [(item, words) for item, words in found if words not in texts[item]] == []


def test_without_choices_there_is_no_ranking_only_a_request_for_weights(variant, run):
    features = run.features.assign(weight=np.nan, weight_lower=np.nan, weight_upper=np.nan)
    bare = replace(run, features=features, overall=None, summary={}, items=None, rationales=None)
    with variant(bare, "shortlist") as page:
        expect(page.locator("#list-status")).to_contain_text("Give a weight")
        assert page.locator("#list .place").count() == 0 and len(listed(page)) == 60
        weight(page, SUM).fill("1")
        assert listed(page) == list(run.scores[SUM].nlargest(10).index)
        page.click("#list a >> nth=0")
        expect(page.locator(".reading")).to_have_text("The run does not hold this text.")


def test_groups_are_shown_with_their_finding_and_a_text_of_each(page, run):
    go(page, "groups")
    card = page.locator("#groups article", has=page.locator("h2", has_text=TONE))
    assert card.locator(".example strong").all_text_contents() == ["Red", MARKUP]
    halves = run.items.set_index("id").loc[card.locator(".example a").all_text_contents(), "half"]
    assert list(halves) == ["Red", MARKUP]


def test_an_audit_breaks_a_decision_down_as_python_does(variant):
    audited = fc.load(Path(__file__).parent / "runs/v1/audit-nuts")
    with variant(audited, "pair/t0001/t0002") as page:
        causes = page.locator("#decision .name").all_text_contents()
        assert causes == [
            c.replace("(position)", "Position") for c in audited.audit.explain("t0001", "t0002").index
        ]
        go(page, "audit")
        assert page.locator("#audit .intervals tbody th").first.text_content() == "accuracy"
        assert Axe().run(page).violations_count == 0
    assert [axes.get_title() for axes in fc.plots.audit(audited).axes] == [
        "What moves its decisions",
        "What it talks about",
    ]


def test_a_run_too_large_for_its_texts_keeps_every_score_and_the_best_texts(variant, run, monkeypatch):
    monkeypatch.setattr(payload, "MOST_CHARACTERS", 60_000)
    with variant(run, "shortlist") as page:
        assert listed(page) == list(run.overall.nsmallest(10, "rank")["item"])
        held = page.evaluate("Object.keys(data.texts).map((i) => ids[i])")
        assert len(held) < 30 and set(listed(page)[:3]) <= set(held)
        go(page, f"text/{next(item for item in IDS[4:] if item not in held)}")
        expect(page.locator(".reading")).to_contain_text("items.csv")
        assert page.locator("#text summary").count() == 4


def test_the_page_is_drawn_without_matplotlib(run):
    script = "import sys, featurechoice as fc; fc.write_report(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script, run.path], capture_output=True, text=True, check=True
    )
    assert "jinja2" in loaded.stdout.split() and "matplotlib" not in loaded.stdout.split()


@pytest.mark.parametrize(
    ("guide", "lead", "steps"),
    [
        (GUIDE, "Count them. Ignore length.", {"0": "none at all", "5": "a fair number", "10": "very many"}),
        ("0-2: few. 10: says 'I am write' twice.", "", {"0\u20132": "few", "10": "says \u2026 twice"}),
        ("Prefer a ratio of 2: 1 or so.", "Prefer a ratio of 2: 1 or so.", {}),
    ],
)
def test_a_guide_becomes_steps_that_hold_no_other_authors_words(guide, lead, steps):
    found = Guide.parse(guide).without_examples()
    assert (found.lead, {step.label: step.words for step in found.steps}) == (lead, steps)


@pytest.mark.filterwarnings("ignore:Glyph")
def test_plots_are_figures_whatever_the_names_hold(run):
    figures = [fc.plots.reliability(run), fc.plots.correlations(run), fc.plots.scores(run, COST)]
    for figure in figures:
        figure.savefig(io.BytesIO())
    widths = [bar.get_width() for bar in figures[0].axes[0].patches]
    assert widths == sorted(run.features["reliability"], reverse=True)
    assert figures[0]._repr_png_().startswith(b"\x89PNG")
    assert "<img" not in run._repr_html_()


def test_the_length_check_is_offered_wherever_a_length_gap_is_known(run):
    textless = replace(run, items=None)
    assert "--winner x_length_gap" in (run.path / "report.html").read_text(encoding="utf-8")
    assert not diagnostics.length_untested(textless)
    assert diagnostics.length_untested(replace(textless, verdicts=run.verdicts.assign(x_length_gap=0.1)))
