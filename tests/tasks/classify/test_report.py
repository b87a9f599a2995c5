"""The report, its figures, and runs in a notebook."""

import html
import json
import os
import re
import shutil
import subprocess
import time
from functools import partial
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import faultsearch as fs
from faultsearch.formats import render
from faultsearch.results.figures.drawing import as_bytes
from faultsearch.results.report import files
from faultsearch.results.report.canvas import Axis
from faultsearch.search import worker
from faultsearch.tasks.classify.contents import CONTENTS
from faultsearch.tasks.classify.verdict import verdict as verdict_of

from support.made_up import made_up_run
from support.workspace import REPOSITORY, blobs, command, go_without

NAMES = ["<script>alert('x')</script>", '_"$\\no{such}$" & co', "=1+1"]
OPTIONS = {
    "model": "mlp",
    "unit": "pump",
    "trials": 20,
    "repeats": 2,
    "optimizer": ["random", "fox"],
    "quiet": True,
}
FIGURES = CONTENTS.figures
DRAWN = FIGURES.keys()
SHORT = {"training.final_epochs": 5, "training.epochs": 2}


def table():
    rows = blobs()
    return rows.assign(
        label=[NAMES[int(each[-1])] for each in rows["label"]], pump=rows.index // 10
    )


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Where the one real run of these tests is kept."""
    return tmp_path_factory.mktemp("trained") / "pump"


@pytest.fixture
def run(trained, in_process, monkeypatch):
    if not trained.exists():
        # Each pack takes as long, so that no slow import shapes the figures against time.
        clock = SimpleNamespace(time=partial(next, count(time.time())))
        with monkeypatch.context() as patch:
            patch.setattr(worker, "time", clock)
            fs.fit(table(), out=trained, set=SHORT, **OPTIONS)
    shutil.copytree(trained, "runs/pump")
    return fs.open_run("runs/pump")


def text_of(page):
    body = re.sub(r"(?s)<(style|title)>.*?</\1>", "", Path(page).read_text())
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())


def test_a_run_leaves_a_report_that_opens_with_the_verdict(run):
    text, chosen = text_of("runs/pump/report.html"), run.table().iloc[0]
    interval = run.table("intervals").iloc[0]
    verdict = text[: text.index("Leakage audit")]
    assert re.search(f"{chosen.model}, .*, is {chosen.accuracy:.1%} accurate on unseen", verdict)
    assert f"95% interval {interval.low:.1%} to {interval.high:.1%}" in verdict
    assert f"resample the test set's {chosen.test_units} units" in verdict
    titles = {FIGURES[name](run.snapshot()).title for name in DRAWN - {"tsne"}}
    assert [each for each in [*titles, *NAMES, "faultsearch run"] if each not in text] == []


def test_the_report_can_be_turned_off_on_resuming_and_never_fails_a_run(run, monkeypatch, capsys):
    page = Path("runs/pump/report.html")
    page.unlink()
    fs.fit(table(), out="runs/pump", set=SHORT | {"report": False}, **OPTIONS)
    assert not page.exists()
    monkeypatch.setattr(files, "page", lambda *_: 1 / 0)
    assert fs.fit(table(), out="runs/pump", set=SHORT, **OPTIONS).state == "finished"
    assert "no new report: ZeroDivisionError" in capsys.readouterr().err


def test_the_report_of_auto_names_its_blend_and_its_features(in_process):
    run = fs.fit(blobs(120), out="run", trials=2, quiet=True, set={"baseline_competes": False})
    text, members = (
        text_of("run/report.html"),
        run.table("tradeoff").query("trial >= 0 and share > 0"),
    )
    said = re.search(r"The model (?:blends|is) (.*?)\. ", text)[1]
    assert set(said.split(", ")) == set(members["family"])
    assert "Feature importance auto (scout) a " in text  # the one feature that parts the classes


@pytest.mark.parametrize("common", ["ok", "idle"])
def test_on_imbalanced_data_the_verdict_does_not_lead_with_accuracy(in_process, common):
    rows = blobs(500).assign(label=np.where(np.arange(500) % 10, common, "worn"))
    rows["b"] += 1.5 * (rows["label"] == "worn")
    run = fs.fit(rows, out="run", model="linear", trials=2, quiet=True)
    answers = run.table("predictions").head(100)
    labels, is_worn = answers["label"], answers["label"] == "worn"
    f1 = metrics.f1_score(labels, answers["predicted"], average="macro")
    blind = metrics.f1_score(labels, [common] * 100, average="macro")
    wrong = answers["predicted"] != labels
    headline = verdict_of(run.snapshot()).headline
    if common == "ok":
        lead = (
            f"misses {wrong[is_worn].mean():.1%} of the faults, with {wrong[~is_worn].mean():.1%}"
        )
    else:
        lead = f"has a macro F1 of {f1:.1%} on unseen rows"
    assert lead in headline
    assert headline.endswith(f"Always answering '{common}' would have a macro F1 of {blind:.1%}.")
    assert "accura" not in headline
    assert f"90.0% accuracy of always answering '{common}'" in text_of("run/report.html")


@pytest.mark.parametrize(
    ("model", "subject"),
    [
        ("auto", "auto, untuned,"),
        ({"name": "linear"}, "linear, tuned by scout,"),
        (
            {"name": "support.toy_models:Toy", "space": {"x": 0.3}},
            "support.toy_models:Toy, untuned,",
        ),
    ],
)
def test_a_model_is_called_tuned_only_if_the_search_changed_it(in_process, model, subject):
    changes = {"models": [model], "report": False}
    run = fs.fit(blobs(120), out="run", trials=4, quiet=True, set=changes)
    assert verdict_of(run.snapshot()).headline.startswith(subject)


@pytest.mark.parametrize("competes", [True, False])
def test_no_caption_says_that_a_higher_loss_is_the_lowest(in_process, competes):
    changes = {"models": ["support.toy_models:Toy"], "baseline_competes": competes}
    run = fs.fit(blobs(120), out="run", trials=2, quiet=True, set=changes)
    assert run.table()["validation_loss"].is_monotonic_increasing == competes
    assert ("that validation chose" in render(run.table())) == competes
    assert ("Validation chose the model" in text_of("run/report.html")) == competes


def test_past_its_deadline_a_report_has_only_the_verdict(run):
    text = text_of(files.write_report([run.snapshot()], deadline=time.time()))
    assert "accurate on unseen" in text
    assert "keep to the run's time" in text
    assert "ROC" not in text


def test_several_runs_open_with_an_overview_and_keep_their_marks():
    paper = made_up_run("runs/paper", seeds=2, protocol="paper", data="fan")
    made_up_run("runs/going", finished=False)
    made_up_run("runs/new", finished=False, trials=0)
    assert command("report", "runs", cwd=".").stdout.strip() == str(Path("report.html").resolve())
    overview, rest = text_of("report.html").split("Runs are not pooled")
    scores = paper.table().query("optimizer == 'random'")["accuracy"]
    assert f"mlp random 2 {scores.mean():.4f} ± {scores.std():.4f}" in overview
    for part in (overview, rest):
        assert part.count("The paper's protocol") == 1
        assert part.count("The run is unfinished") == 2
    assert "No model is finished yet, after 56 trials" in rest
    assert rest.count("Convergence by trials") == 2


def test_a_large_run_gives_a_small_page():
    classes = [f"c{number}" for number in range(300)]
    run = made_up_run("run", trials=5000, classes=classes, rows=1200)
    assert Path(run.report()).stat().st_size < 200_000
    matrix = FIGURES["confusion"](run.snapshot()).panels[0]
    assert (matrix.counts.shape, matrix.counts.sum()) == ((13, 13), 1200)
    chosen = run.table("classes").head(300).set_index("label")["f1"]
    assert sorted(chosen[matrix.names[:-1]]) == sorted(chosen)[:12]


def test_figures_are_files_in_which_names_stay_text(run):
    run.report("page.html", figures="figures", figure_format="svg")
    assert {path.stem for path in Path("figures").iterdir()} == DRAWN
    assert "t-SNE" in text_of("page.html")
    for name in ("confusion", "roc", "tsne"):
        assert set(NAMES) <= set(ElementTree.parse(f"figures/{name}.svg").getroot().itertext())
    figure = run.plot("confusion", model="mlp", optimizer="fox")
    assert [axes.get_title() for axes in figure.axes] == ["mlp (fox)"]
    assert as_bytes(figure, "pdf").startswith(b"%PDF")
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_curves_are_those_of_scikit_learn_and_pandas(run):
    first = run.table("predictions").head(run.manifest.split.test_rows)
    name = run.manifest.dataset.classes[0]
    truth, scores = first["label"] == name, first[f"p_{name}"]
    x, y = run.plot("roc").axes[0].lines[0].get_data()
    assert np.trapezoid(y, x) == pytest.approx(metrics.roc_auc_score(truth, scores))
    x, y = run.plot("precision_recall").axes[0].lines[0].get_data()
    precision, recall, _ = metrics.precision_recall_curve(truth, scores)
    assert np.trapezoid(y, x) == pytest.approx(metrics.auc(recall, precision))
    losses = run.trials.query("optimizer == 'fox'").pivot_table("loss", "trial", "seed")
    line = run.plot("convergence", optimizer="fox").axes[0].lines[0]
    assert line.get_ydata() == pytest.approx(losses.cummin().mean(axis=1).to_numpy())


def test_the_embedding_is_what_the_last_layer_turns_into_the_predictions(run):
    winners = run.snapshot().winners
    row, winner = next(each for each in enumerate(winners) if each[1].search.model == "mlp")
    stored = pd.read_parquet(run.folder.path / winner.scored.embedding)
    member = run.bundle(row, tested=True).members[0]
    logits = np.stack(stored["embedding"]) @ member.weights["head.weight"].T
    odds = np.exp(logits + member.weights["head.bias"])
    x = member.scaler.apply(table()[list("abcd")].to_numpy()[stored["row"]])
    assert odds / odds.sum(1, keepdims=True) == pytest.approx(
        member.model.probabilities(x), abs=1e-5
    )
    assert list(stored["label"]) == list(table()["label"][stored["row"]])


def test_a_run_without_stored_units_finds_them_in_its_dataset(run):
    expected = run.table("intervals")
    for path in Path("runs/pump/models").glob("*.parquet"):
        pd.read_parquet(path).drop(columns="unit", errors="ignore").to_parquet(path)
    pd.testing.assert_frame_equal(run.table("intervals"), expected)


def test_bad_requests_are_refused(run):
    for call, message in (
        (lambda: run.plot("rok"), "Did you mean 'roc'"),
        (lambda: run.plot("roc", model="lstm"), "has no model 'lstm'"),
        (lambda: run.plot("tsne", model="forest"), "nothing to draw"),
        (lambda: run.report("runs/pump/manifest.json"), "names an .html file"),
        (lambda: run.report(figures="f", figure_format="gif"), "png, svg, pdf"),
    ):
        with pytest.raises(fs.InputError, match=message):
            call()


@pytest.mark.parametrize(
    ("values", "options", "labels"),
    [
        ([0, 1], {}, "0 0.2 0.4 0.6 0.8 1"),
        ([1, 3], {"is_whole": True}, "1 2 3"),
        ([0.04, 1.1], {"is_log": True}, "0.05 0.1 0.2 0.5 1"),
        ([0, 0], {}, "-0.4 -0.2 0 0.2 0.4"),
    ],
)
def test_ticks_are_round(values, options, labels):
    assert [
        text for _, text in Axis.over(np.array(values), 0, 100, **options).ticks
    ] == labels.split()


def test_the_example_notebook_runs(run):
    made_up_run("runs/second")
    cells, names = json.loads((REPOSITORY / "docs/runs.ipynb").read_text())["cells"], {}
    for cell in cells:
        assert not cell.get("outputs")
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    confusion = run.table("confusion").query("label != predicted")
    assert names["mistakes"]["rows"].sum() == confusion["rows"].sum()
    assert "accurate on unseen" in names["run"]._repr_html_()
    assert "second" in names["runs"]._repr_html_()


def test_tables_import_nothing_that_reads_serves_or_draws(run):
    heavy = ["faultsearch.data.readers", "faultsearch.serving.bundle", "matplotlib", "scipy"]
    code = (
        "import sys, faultsearch as fs; fs.open_runs('runs').table('scores');"
        f"assert not set({heavy}) & set(sys.modules)"
    )
    command("-c", code, program="python", cwd=".")


MEASURE = """<iframe style="width:%dpx" srcdoc="%s" onload="
    const page = contentDocument, all = selector => [...page.querySelectorAll(selector)];
    document.body.textContent = JSON.stringify({
        overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
        active: all('script, [src], link, [href]:not([href^=\\'#\\'])').length,
        broken_links: all('a').filter(a => !page.getElementById(a.hash.slice(1))).length,
        lines: all('path.line').map(path => path.getTotalLength()),
        names: all('.matrix th').map(cell => cell.innerText),
    })"></iframe>"""


def chromium(*arguments):
    if not (program := shutil.which("chromium")):
        go_without("chromium is not on PATH")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync user-data-dir=profile"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    line = [program, *(f"--{flag}" for flag in flags.split()), *arguments]
    return subprocess.run(line, capture_output=True, text=True, check=True, timeout=120).stdout


def test_in_chromium_the_page_fits_a_phone_and_names_stay_text(run):
    page = Path("runs/pump/report.html").read_text()
    Path("phone.html").write_text('<meta charset="utf-8">' + MEASURE % (360, html.escape(page)))
    shown = chromium("--dump-dom", Path("phone.html").resolve().as_uri())
    found = json.loads(html.unescape(re.search("<body>(.*)</body>", shown)[1]))
    assert (found["overflow"], found["active"], found["broken_links"]) == (0, 0, 0)
    assert len(found["lines"]) > 20
    assert min(found["lines"]) > 100
    assert set(NAMES) <= set(found["names"])
