"""Every example in the README, the manual and examples/ runs."""

import os
import re
import runpy
import shutil
import subprocess
import sys

import pytest
from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SCRIPTS = sorted((ROOT / "examples").glob("*.py"))


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


def blocks(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name
)
def test_page(page, scratch):
    names = {"__name__": "__main__"}
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    for language, code in blocks(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)  # noqa: S102
            continue
        for line in code.replace("\\\n", " ").splitlines():
            if re.match(r"(.*\| *)?hooke ", line):
                done = subprocess.run(
                    line,
                    shell=True,
                    env=os.environ | {"PATH": path},
                    capture_output=True,
                    text=True,
                )
                assert done.returncode == 0, f"{line}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.S)
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.name)
def test_example(script, scratch, capsys):
    runpy.run_path(f"examples/{script.name}", run_name="__main__")
    assert capsys.readouterr().out.splitlines()[-1].startswith("Answer:")
