"""The README's snippets, with every address pointing at a local scripted judge, and the manual's links."""

import re
import shlex
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import pandas as pd
import pytest

import featurechoice as fc
from featurechoice.cli import main
from tests.loopback import Loopback
from tests.scripted import FileJudge, answer, planted

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("paper_repro/**/*.md")])
pytestmark = pytest.mark.filterwarnings("ignore::featurechoice.FeatureChoiceWarning")


def blocks(language, text=README):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def commands(text):
    lines = "".join(blocks("sh", text)).replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("featurechoice ")]


def status_of(arguments):
    try:
        main(arguments)
    except SystemExit as ended:
        return ended.code or 0
    return 0


def test_the_snippets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    items, truth = planted(30)
    items.assign(**{"class": ["a", "b"] * 15}).to_csv("essays.csv", index=False)
    log = pd.DataFrame({"model_a": ["new", "old"] * 30, "model_b": ["old", "new"] * 30})
    log.assign(winner=["model_a", "model_b", "model_a"] * 20).to_json(
        "judgments.jsonl", orient="records", lines=True
    )
    with Loopback(answer) as server:
        monkeypatch.setenv("OPENAI_API_KEY", "not-a-key")
        monkeypatch.setenv("OLLAMA_API_BASE", server.root)
        for name in ("OPENAI_API_BASE", "OPENAI_BASE_URL"):
            monkeypatch.setenv(name, server.url)
        # The scripted judge rates one feature at random, and each purchase for it would cost another fit.
        monkeypatch.setattr(fc, "discover", partial(fc.discover, allowance=0, calibrate=False))
        names = {}
        for block in blocks("python"):
            exec(block, names)
        assert names["run"].scores["accuracy"].corr(truth["accuracy"]) > 0.9
        for arguments in commands(README):
            if arguments[0] == "discover":  # They differ only in the route, so one fit stands for all.
                arguments += ["--stop-after", "group"]
            while (status := status_of(arguments)) == 3 and "files" in arguments:
                FileJudge().reply(arguments[arguments.index("--out") + 1])
            assert status == 0, arguments
    for folder in ("hosted", "local", "agent"):
        assert "accuracy" in set(pd.read_csv(f"{folder}/codebook.csv")["feature"])
    assert len(pd.read_excel("grades.xlsx")) == 30
    assert set(pd.read_csv("run/groups.csv")["group"]) == {"a", "b"}
    assert Path("run/sheet.xlsx").exists()
    assert fc.load("audit").audit.judges["first_share"].iloc[0] == pytest.approx(2 / 3)


def anchors(page):
    """As GitHub makes them from the headings."""
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    def leads(link):
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not leads(link)] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in README] == []


def test_the_api_page_lists_every_public_name():
    page = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert [name for name in fc.__all__ if getattr(fc, name) and not re.search(rf"`{name}\b", page)] == []
