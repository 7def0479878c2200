import csv
import html
import io
import json
import os
import re
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest
from present.gallery import DECAY, MASS, PENGUINS, RESULTS
from support import run_command

import hooke as hk
from hooke.present.provenance import provenance

SCRIPT = "<script>alert(1)</script>"
HOSTILE = {
    SCRIPT: DECAY["t"],
    "=1+1": DECAY["t"] ** 2,
    "g_%&|": ["a", "b\x1b[31m"] * 20,
    "y": DECAY["y"],
}


def page_of(result, folder):
    hk.report(result, folder / "report.html")
    return (folder / "report.html").read_text(encoding="utf-8")


def test_the_order_of_the_page(tmp_path):
    page = page_of(hk.lm(MASS, PENGUINS), tmp_path)
    marks = [
        "One unit more of flipper_length_mm",
        "species:sex",
        "<table>",
        "<img",
        "hk.lm(&#34;" + MASS + "&#34;, data)",
    ]
    places = [page.index(mark) for mark in marks]
    assert places == sorted(places)
    assert re.search(r"missing values</dt><dd>11<", page) and hk.__version__ in page
    assert not re.search(r'(src|href)="(?!data:)', page)


def test_the_hash_follows_the_values_alone():

    def hashed(data):
        return next(v for k, v in provenance(hk.lm(MASS, data)).items() if "hash" in k)

    frame = hk.read(PENGUINS)
    assert hashed(PENGUINS) == hashed(frame.to_pandas())
    assert hashed(PENGUINS) != hashed(frame.with_columns(pl.col("body_mass_g") + 1))


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("bootstrap", 'hk.bootstrap(hk.lm("y ~ t", data), resamples=999)'),
        ("t test", "hk.t_test(x, y)"),
        ("rule", "hk.likelihood_ratio(stats.norm(0, 1), stats.norm(0.5, 1), n=25)"),
        ("compare", 'hk.compare(hk.lm("y ~ t", data), hk.lm("y ~ poly(t, 3)", data))'),
        ("mle", "hk.mle("),
        ("knn", 'hk.knn("y ~ t", data)'),
    ],
)
def test_other_results_say_how_they_were_made(tmp_path, name, call):
    page = html.unescape(page_of(RESULTS[name](), tmp_path))
    assert call in page and "<img" in page


def test_a_saved_fit_has_a_report(tmp_path):
    hk.lm(MASS, PENGUINS).save(tmp_path / "fit.json")
    assert "species:sex" in page_of(hk.load(tmp_path / "fit.json"), tmp_path)


def test_the_command(tmp_path):
    files = {"--report": "fit.html", "--plot": "fit.svg", "--output": "fit.tex"}
    done = run_command(
        "lm", PENGUINS, MASS, *(w for pair in files.items() for w in pair), cwd=tmp_path
    )
    assert done.returncode == 0, done.stderr
    assert sorted(os.listdir(tmp_path)) == sorted(files.values())
    assert r"flipper\_length\_mm & 20.02" in (tmp_path / "fit.tex").read_text()


def test_names_stay_text_everywhere(tmp_path):
    fit = hk.lm("y ~ .", HOSTILE)
    for page in (page_of(fit, tmp_path), fit._repr_html_(), hk.export(fit)):
        assert "<script" not in page and "&lt;script&gt;" in page
    assert "\x1b" not in str(fit) and r"g_%&|[b\x1b[31m]" in str(fit)
    assert r"g\_\%\&\textbar{}{[}b" in hk.export(fit, form="latex")
    rows = list(csv.reader(io.StringIO(hk.export(fit, form="csv"))))
    assert rows[3][0] == "'=1+1"
    assert [float(row[1]) for row in rows[1:]] == fit.coef.tolist()


def test_side_by_side():
    fits = [hk.lm(formula, DECAY, se="classical") for formula in ("y ~ t", "y ~ t + I(t^2)")]
    lines = hk.export(fits, names=["line", "bowl"]).splitlines()
    assert lines[0] == "|  | line | bowl |"
    assert lines[4].startswith(f"| I(t^2) |  | {fits[1].coef[2]:.4f} (")
    table = pl.read_csv(io.StringIO(hk.export(fits, form="csv")), null_values="NA")
    np.testing.assert_allclose(table["(1) estimate"], [*fits[0].coef, np.nan])


# The page forbids scripts, so a frame of the wanted width measures it from outside.
PROBE = """<body><script>
for (const width of [375, 1280]) {
  const frame = document.createElement("iframe");
  frame.style = `width: ${width}px; height: 800px; border: 0`;
  frame.src = "report.html";
  frame.onload = () => {
    const page = frame.contentDocument, found = document.createElement("pre");
    found.textContent = JSON.stringify({
      width, wide: page.documentElement.scrollWidth, scripts: page.scripts.length,
      images: [...page.images].map(image => image.naturalWidth && image.clientWidth),
      requests: frame.contentWindow.performance.getEntriesByType("resource").length,
      text: page.body.innerText.includes("alert(1)"),
    });
    document.body.append(found);
  };
  document.body.append(frame);
}
</script>"""


def test_in_a_browser(tmp_path):
    browser = (
        shutil.which("chromium")
        or shutil.which("chromium-browser")
        or shutil.which("google-chrome")
    )
    if browser is None:
        pytest.skip("no Chromium")
    page_of(hk.lm("y ~ .", HOSTILE), tmp_path)
    (tmp_path / "probe.html").write_text(PROBE)
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync allow-file-access-from-files dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        browser,
        *(f"--{flag}" for flag in flags.split()),
        f"--user-data-dir={tmp_path / 'profile'}",
    ]
    done = subprocess.run(
        [*command, (tmp_path / "probe.html").as_uri()], capture_output=True, text=True, timeout=120
    )
    views = [json.loads(found) for found in re.findall(r"<pre>(.*?)</pre>", done.stdout)]
    assert sorted(view["width"] for view in views) == [375, 1280]
    for view in views:
        assert view["wide"] <= view["width"]
        assert len(view["images"]) == 3 and all(
            300 < shown <= view["width"] for shown in view["images"]
        )
        assert (view["requests"], view["scripts"], view["text"]) == (0, 0, True)
