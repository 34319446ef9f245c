"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

from resonant.synthesis import session
from resonant_cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(session, "MOST_STEPS", 30_000)  # a default design would take too long here
    namespace, commands = {}, 0
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.M | re.S):
        if language == "python":
            exec(block, namespace)
        for line, path in re.findall(r'^\$ echo "(.*)" >> (\S+)', block, re.M):
            with Path(path).open("a") as file:
                print(line, file=file)
        for arguments in re.findall(r"^(?:\$ )?resonant (.*)", block, re.M):
            assert main(shlex.split(arguments)) == 0, arguments
            commands += 1
    assert commands >= 4 and "agent" in namespace


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
