"""report.html and `convoy report --csv`."""

import csv
import io
import json
import re
from html.parser import HTMLParser

import h5py
import numpy as np
import pytest
from clinic import arrays, as_json, pack
from harness import assert_refused, convoy, make_shards, succeed, train, train_line
from PIL import Image

NAMES = ["<img src=x onerror=alert(1)>", "=1+1", 'a "b" & c', "ñ\x1b[31m"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.text, self.tags, self.rows = "", [], []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")

    def handle_endtag(self, tag):
        self.tags.append((f"/{tag}", {}))

    def handle_data(self, data):
        self.text += data
        if self.count("table") > self.count("/table") and self.rows and self.rows[-1]:
            self.rows[-1][-1] += data.strip()

    def count(self, tag):
        return sum(name == tag for name, _ in self.tags)


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    """Noise, in classes and files whose names are markup."""
    folder = tmp_path_factory.mktemp("odd")
    generator = np.random.default_rng(0)
    for split in ("train", "val"):
        for name in NAMES:
            (folder / "source" / split / name).mkdir(parents=True)
            for i in range(5):
                image = Image.fromarray(generator.integers(0, 256, (8, 8, 3), np.uint8))
                image.save(folder / "source" / split / name / f"<script>{i}.png")
    succeed(convoy("pack", folder / "source", folder / "shards"))
    return folder / "shards"


def test_training_leaves_a_page_that_loads_nothing_and_keeps_names_as_text(odd, tmp_path):
    train(odd, tmp_path, "--epochs 1 --global-batch 4", ranks=2)
    run = train(odd, tmp_path, "--epochs 2 --global-batch 4", env={"SLURM_JOB_ID": 77})
    page = Page(tmp_path / "report.html")
    assert page.count("svg") == 9  # ROC, precision-recall, loss, four metrics, rate and speed
    assert page.count("script") == 0
    sources = [own.get("src") or own.get("href") for _, own in page.tags]
    assert {source[:22] for source in sources if source} == {"data:image/png;base64,"}
    assert page.count("img") == 20 - max(record["correct"] for record in run.evals)
    assert all(text in page.text for text in [*NAMES[:3], "<script>"])
    assert "\x1b" not in page.text
    assert "test data" not in page.text

    jobs = [row for row in page.rows if len(row) == 9][1:]
    assert [row[1:4] for row in jobs] == [["0", "finished", ""], ["5", "finished", "77"]]
    assert "Open MPI" in jobs[0][7]
    assert "oneDNN" in jobs[1][7]
    assert jobs[0][8] == jobs[1][8]

    best = tmp_path / "best.safetensors"
    succeed(convoy("eval", "--data", odd, "--weights", best, "--save", tmp_path / "out.h5"))
    expected = np.zeros((4, 4), int)
    with h5py.File(tmp_path / "out.h5") as saved:
        np.add.at(expected, (saved["labels"][:], saved["logits"][:].argmax(1)), 1)
    matrix = [[int(cell or 0) for cell in row[1:]] for row in page.rows if len(row) == 5 and row[0]]
    assert matrix == expected.tolist()


def test_many_classes_get_pairs_and_test_data_gets_a_warning(tmp_path):
    data = make_shards(tmp_path, train=60, test=60, shape=(30, 4), classes=30)
    train(data, tmp_path / "run", "--max-steps 1 --batch-size 8")
    page = Page(tmp_path / "run/report.html")
    assert "Most confused pairs" in page.text
    assert "on the test split" in page.text
    assert "Best top-1" not in page.text


def test_runs_are_overlaid_and_tabulated(small, tmp_path):
    runs = [
        train(small, tmp_path / name, f"--epochs 2 --global-batch 60 --lr {lr}", ranks=ranks)
        for name, lr, ranks in (("=one,", 0.01, 1), ("two", 0.02, 2))
    ]
    result = succeed(convoy("report", *(run.folder for run in runs), "--csv"))
    rows = list(csv.DictReader(io.StringIO(result.stdout)))
    assert [(r["run"], r["state"], r["lr"]) for r in rows] == [
        ("'=one,", "finished", "0.01"),
        ("two", "finished", "0.02"),
    ]
    assert "epochs" not in rows[0]
    for row, run in zip(rows, runs, strict=True):
        assert float(row["best_top1"]) == max(record["top1"] for record in run.evals)
        assert float(row["last_top1"]) == run.evals[-1]["top1"]
    page = Page(runs[0].folder / "report.html")
    assert page.text.count("lr=0.02 (run two)") == 5
    one, two = (float(row["images_per_s"]) for row in rows)
    scaling = [row for row in page.rows if len(row) == 6 and row[0] == "two"]
    assert float(scaling[0][5].rstrip("%")) == pytest.approx(50 * two / one, abs=0.6)


def test_an_event_of_an_unknown_kind_is_not_drawn(small, tmp_path):
    run = train(small, tmp_path, "--epochs 1 --global-batch 60")
    with (tmp_path / "metrics.jsonl").open("a") as metrics:
        print('{"event": "probe", "step": 4, "loss": 9, "top1": 101}', file=metrics)
        print('{"event": "restart", "step": 9, "lr": 1}', file=metrics)
    facts = json.loads(succeed(convoy("inspect", tmp_path, "--json")).stdout)
    assert (facts["step"], facts["best_top1"]) == (4, run.evals[0]["top1"])


def test_a_folder_stands_for_its_runs_which_scale_against_the_first_smallest(small, tmp_path):
    for name, ranks in (("10", 2), ("2", 1), ("9", 1)):
        train(small, tmp_path / name, "--max-steps 3 --global-batch 60", ranks=ranks)
    train(small, tmp_path / "other", "--max-steps 3 --global-batch 60", "resnet20")
    rows = list(csv.DictReader(io.StringIO(succeed(convoy("report", tmp_path, "--csv")).stdout)))
    assert [row["run"] for row in rows] == ["2", "9", "10", "other"]
    rates = [float(row["images_per_s"]) / int(row["ranks"]) for row in rows[:3]]
    table = Page(tmp_path / "report.html").rows
    shown = [float(row[5][:-1]) for row in table if len(row) == 6 and row[4].endswith(" s")]
    assert shown == pytest.approx([100 * rate / rates[0] for rate in rates], abs=0.6)


def test_a_long_run_gives_a_small_page_and_a_torn_line_is_passed_over(small, tmp_path):
    step = train(small, tmp_path, "--max-steps 1").steps[0]
    with (tmp_path / "metrics.jsonl").open("a") as file:
        file.writelines(json.dumps(step | {"step": i}) + "\n" for i in range(2, 100_000))
        file.write('{"event": "step", "st')
    succeed(convoy("report", tmp_path))
    assert "step 99,999" in Page(tmp_path / "report.html").text
    assert (tmp_path / "report.html").stat().st_size < 100_000
    assert_refused(convoy("report", small), small, "convoy train")


@pytest.mark.parametrize(
    ("task", "doubts"),
    [
        (
            "classes",
            ["no better than that of always saying 'benign'", "never predicts 'malignant'"],
        ),
        ("multi-label", ["no better than always giving each tag's commonest answer"]),
        ("regression", ["'age', 'size' the model is no better than always saying the mean"]),
    ],
)
def test_a_model_that_sees_nothing_is_called_what_it_is(tasks, tmp_path, task, doubts):
    source = arrays(tasks[task] / "train-00000.h5")
    labels = source.get("targets", source["labels"])
    blank = np.zeros((len(labels), 4, 4), np.uint8)
    names = np.array(source["classes"])
    np.savez(
        tmp_path / "blank.npz",
        x_train=blank,
        y_train=labels,
        x_val=blank,
        y_val=labels,
        classes=names,
    )
    data = pack(tmp_path / "blank.npz", tmp_path / "shards", f"--task {task}")
    result = succeed(convoy(*train_line(data, tmp_path / "run", "--epochs 6")))
    page = Page(tmp_path / "run/report.html").text
    said = [
        result.stderr,
        page[: page.index("State")],
        succeed(convoy("inspect", tmp_path / "run")).stdout,
    ]
    said.append(succeed(convoy("eval", "--data", data, "--weights", tmp_path / "run")).stdout)
    assert all(doubt in text for doubt in doubts for text in said)


@pytest.mark.parametrize(
    ("task", "key", "chart"),
    [
        ("classes", "f1", "ROC curves"),
        ("multi-label", "f1", "Precision-recall"),
        ("regression", "r2", "against true"),
    ],
)
def test_the_page_is_of_the_best_weights_and_not_the_last(tasks, tmp_path, task, key, chart):
    """The rate grows until it ruins what was learned."""
    options = (
        "--epochs 16 --batch-size 8 --optimizer adam --schedule step --milestones 15 --gamma 3000"
    )
    run = train(tasks[task], tmp_path, options)
    best = [record for record in run.evals if record["best"]][-1]
    assert best[key] != run.evals[-1][key]
    page = Page(tmp_path / "report.html")
    assert chart in page.text
    assert "no better than" not in page.text
    figures = [best[f"train_{key}"], best[key]]
    assert [f"{figure:.4f}" for figure in figures] in [row[1:3] for row in page.rows]
    scored = as_json("eval", "--data", tasks[task], "--weights", tmp_path / "best.safetensors")
    for own in scored["by_class"]:
        row = next(row for row in page.rows if row[0] == own["class"])
        assert f"{own[key]:.4f}" in row


def test_a_comparison_names_what_differs_and_outlives_a_diverged_run(tasks, tmp_path):
    for name, lr in (("1", 0.001), ("2", 0.01), ("3", 1000)):
        convoy(*train_line(tasks["regression"], tmp_path / name, f"--epochs 3 --lr {lr}"))
    succeed(convoy("report", tmp_path))
    page = Page(tmp_path / "report.html")
    assert all(f"lr={lr} (run {name})" in page.text for name, lr in (("1", 0.001), ("2", 0.01)))
    assert "lr=1000 (run 3): The run diverged" in page.text
    html = (tmp_path / "report.html").read_text()
    for title in ("Training loss", "Validation loss", "Learning rate"):
        chart = html.split(f"<h3>{title}</h3>")[1].split("</svg>")[0]
        lines = re.findall(r'points="([^"]*)"', chart)[:2]
        heights = [[float(point.split(",")[1]) for point in line.split()] for line in lines]
        assert max(abs(a - b) for a, b in zip(*heights, strict=True)) > 10, title
