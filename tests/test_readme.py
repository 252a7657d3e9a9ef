"""The README's snippets, run as written, with every address pointing at a local scripted judge."""

import re
import shlex
from pathlib import Path

import pytest
from loopback import Loopback
from scripted import FileJudge, answer, planted

import featurechoice as fc
from featurechoice.cli import main

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")
pytestmark = pytest.mark.filterwarnings("ignore::featurechoice.FeatureChoiceWarning")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", README, re.DOTALL)


def status_of(arguments):
    try:
        main(arguments)
    except SystemExit as ended:
        return ended.code or 0
    return 0


def test_the_snippets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    items, truth = planted(30)
    items.to_csv("essays.csv", index=False)
    with Loopback(answer) as server:
        monkeypatch.setenv("OPENAI_API_KEY", "not-a-key")
        for name in ("OPENAI_API_BASE", "OPENAI_BASE_URL"):
            monkeypatch.setenv(name, server.url)
        names = {}
        for block in blocks("python"):
            exec(block, names)
        assert names["run"].scores["accuracy"].corr(truth["accuracy"]) > 0.9
        Path("judgments.jsonl").write_bytes(Path("run/rationales.jsonl").read_bytes())
        lines = [
            line for block in blocks("sh") for line in block.splitlines() if line.startswith("featurechoice")
        ]
        assert len(lines) >= 5
        for line in lines:
            arguments = shlex.split(re.sub(r"http://\S+", server.url, line), comments=True)[1:]
            while (status := status_of(arguments)) == 3 and "files" in arguments:
                FileJudge().reply(arguments[arguments.index("--out") + 1])
            assert status == 0, line
    assert fc.load("audit").audit.features["feature"].iloc[0] == "accuracy"


@pytest.mark.parametrize(
    "page",
    [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "paper_repro/README.md"],
    ids=lambda p: p.name,
)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_api_page_lists_every_public_name():
    page = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert [name for name in fc.__all__ if getattr(fc, name) and f"`{name}" not in page] == []
