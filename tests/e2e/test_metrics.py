"""Metrics against scikit-learn's, and choosing by them."""

import json
import signal
import warnings

import numpy as np
import pytest
from clinic import arrays, as_json, pack
from harness import (
    Run,
    assert_refused,
    assert_same_run,
    convoy,
    fault,
    read_safetensors,
    succeed,
    train,
    train_line,
)

metrics = pytest.importorskip(
    "sklearn.metrics", reason="needs scikit-learn: scripts/install-pytorch"
)

from scipy.special import expit, log_expit, log_softmax  # noqa: E402


def by_scikit_learn(task, saved):
    logits = saved["logits"].astype(float)
    if task == "regression":
        pair = saved["targets"].astype(float), logits
        return {
            "mae": metrics.mean_absolute_error(*pair),
            "rmse": metrics.root_mean_squared_error(*pair),
            "r2": metrics.r2_score(*pair),
        }
    if task == "classes":
        pair = saved["labels"], logits.argmax(1)
        hot, scores = np.eye(logits.shape[1])[pair[0]], log_softmax(logits, 1)
        own = {
            "loss": -(hot * scores).sum(1).mean(),
            "top1": 100 * metrics.accuracy_score(*pair),
            "balanced": 100 * metrics.balanced_accuracy_score(*pair),
        }
    else:
        hot, scores = saved["targets"], expit(logits)
        pair = hot, scores > 0.5
        own = {
            "loss": -(hot * log_expit(logits) + (1 - hot) * log_expit(-logits)).mean(),
            "map": metrics.average_precision_score(hot, scores),
        }
    varies = hot.min(0) < hot.max(0)
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(*pair, average="macro")
    auc = metrics.roc_auc_score(hot[:, varies], scores[:, varies])
    return own | {"auc": auc, "f1": f1, "precision": precision, "recall": recall}


def assert_equals_scikit_learn(task, data, weights, folder, ranks=1):
    saved = folder / "saved.h5"
    ours = as_json(
        "eval",
        "--data",
        data,
        "--weights",
        weights,
        "--save",
        saved,
        "--batch-size",
        7,
        ranks=ranks,
    )
    with warnings.catch_warnings(action="ignore"):
        theirs = by_scikit_learn(task, arrays(saved))
    assert {key: ours[key] for key in theirs} == pytest.approx(theirs, abs=1e-9)
    return ours


def awkward(task, folder, outputs=5, count=90):
    """Only twelve different images, so that scores tie, and an output that val lacks."""
    generator = np.random.default_rng(1)
    images = generator.integers(0, 256, (12, 6, 6), np.uint8)[generator.integers(0, 12, count)]
    if task == "classes":
        targets = np.arange(count) % outputs
        held_out = generator.integers(0, outputs - 1, count)
    else:
        targets = generator.random((count, outputs))
        targets = targets * 50 + 1000 if task == "regression" else targets < 0.3
        held_out = generator.permutation(targets) * (np.arange(outputs) > 0)
    np.savez(folder / "all.npz", x_train=images, y_train=targets, x_val=images, y_val=held_out)
    return pack(folder / "all.npz", folder / "shards", f"--task {task}")


@pytest.mark.parametrize("task", ["classes", "multi-label", "regression"])
def test_metrics_are_scikit_learns_with_ties_and_absent_classes(tmp_path, task):
    data = awkward(task, tmp_path)
    run = train(data, tmp_path / "run", "--epochs 3 --optimizer adam --lr 0.003", ranks=2)
    for ranks in (1, 3):
        ours = assert_equals_scikit_learn(task, data, run.folder, tmp_path, ranks)
    shared = {key: value for key, value in ours.items() if isinstance(value, float)}
    assert {key: run.evals[-1][key] for key in shared} == pytest.approx(shared, abs=1e-5)
    on_train = as_json("eval", "--data", data, "--weights", run.folder, "--split", "train")
    assert run.evals[-1]["train_samples"] == 90
    for key in shared:
        assert run.evals[-1][f"train_{key}"] == pytest.approx(on_train[key], abs=1e-5)


def test_two_classes_have_the_auc_of_the_second(tasks, tmp_path):
    run = train(tasks["classes"], tmp_path / "run", "--max-steps 1")
    ours = assert_equals_scikit_learn("classes", tasks["classes"], run.folder, tmp_path)
    saved = arrays(tmp_path / "saved.h5")
    margins = np.diff(saved["logits"].astype(float))[:, 0]
    assert ours["auc"] == pytest.approx(metrics.roc_auc_score(saved["labels"], margins))


def test_more_scores_than_memory_holds_are_ranked_exactly(tmp_path):
    data = awkward("multi-label", tmp_path, outputs=600, count=2000)
    run = train(data, tmp_path / "run", "--max-steps 1")
    assert_equals_scikit_learn("multi-label", data, run.folder, tmp_path)


def test_many_classes_have_an_auc_only_on_request(tmp_path):
    images = np.random.default_rng(0).integers(0, 256, (900, 4, 4), np.uint8)
    labels = np.where(np.arange(900) == 0, 19_999, np.arange(900) % 300)
    np.savez(tmp_path / "all.npz", x_train=images, y_train=labels, x_val=images, y_val=labels)
    data = pack(tmp_path / "all.npz", tmp_path / "shards")
    usual = train(data, tmp_path / "usual", "--max-steps 1").evals[0]
    asked = train(data, tmp_path / "asked", "--max-steps 1 --best-by auc").evals[0]
    assert (usual["auc"], usual["f1"]) == (None, asked["f1"])
    assert asked["auc"] == pytest.approx(0.5, abs=0.05)


def best_step(run):
    return int(read_safetensors(run.folder / "best.safetensors")[1]["step"])


@pytest.mark.parametrize(
    ("task", "option", "key", "sign"),
    [
        ("classes", "", "top1", -1),
        ("classes", "--best-by auc", "auc", -1),
        ("multi-label", "", "map", -1),
        ("multi-label", "--best-by loss", "loss", 1),
        ("regression", "--best-by mae", "mae", 1),
    ],
)
def test_the_best_weights_are_by_the_metric_and_then_the_loss(
    tasks, tmp_path, task, option, key, sign
):
    run = train(tasks[task], tmp_path, f"--epochs 8 --lr 0.03 {option}")
    best = min(run.evals, key=lambda record: (sign * record[key], record["loss"]))
    assert best_step(run) == best["step"]
    assert as_json("inspect", tmp_path)["best"][key] == best[key]
    assert [path.name for path in (tmp_path / "evaluations").iterdir()] == [
        f"best-{best['step']}.json"
    ]
    if task == "classes":
        assert next(own for own in run.evals if own[key] == best[key]) != best, "no tie was broken"


def test_patience_ends_a_run_at_the_same_step_however_often_it_is_killed(tasks, tmp_path):
    options = "--epochs 60 --batch-size 8 --lr 0.01 --threads 1 --patience 3"
    whole = train(tasks["regression"], tmp_path / "whole", options)
    flags = [record["best"] for record in whole.evals]
    assert len(flags) < 60
    assert flags[-4:] == [True, False, False, False]
    assert as_json("inspect", whole.folder)["seconds_left"] == 0

    line = train_line(tasks["regression"], tmp_path / "cut", options)
    kills = 0
    while convoy(
        *line, env=fault("fsync", "checkpoints/.", skip=2, signal=signal.SIGKILL)
    ).returncode:
        kills += 1
        assert kills < 60
    assert kills > 1
    assert_same_run(tmp_path / "cut", whole)
    assert "more --patience" in succeed(convoy(*line[:-2])).stderr
    succeed(convoy(*line, "--patience", 4))
    assert len(Run(tmp_path / "cut").evals) > len(flags)


@pytest.mark.parametrize("option", ["--patience 2", "--best-by f1"])
def test_nothing_is_chosen_on_a_test_split(small, tmp_path, option):
    assert_refused(convoy(*train_line(small, tmp_path / "run", option)), "--val-fraction")


@pytest.mark.parametrize("task", ["classes", "multi-label"])
def test_balanced_sampling_is_exact_on_resuming_and_on_any_ranks(tasks, tmp_path, task):
    options = "--balanced-sampling --global-batch 10 --rotate 20 --mixup 0.5 --threads 1"
    whole = train(tasks[task], tmp_path / "whole", f"{options} --max-steps 17")
    train(tasks[task], tmp_path / "cut", f"{options} --max-steps 10")
    cut = train(tasks[task], tmp_path / "cut", f"{options} --max-steps 17")
    assert cut.losses == whole.losses
    shared = train(tasks[task], tmp_path / "shared", f"{options} --max-steps 17", ranks=3)
    assert shared.losses == pytest.approx(whole.losses, abs=1e-4)


def test_balanced_sampling_shows_the_network_both_classes_equally(tasks, tmp_path):
    """The bias of a network that sees nothing learns the classes' shares."""
    (tmp_path / "blind.toml").write_text('layers = [{ type = "linear" }]')
    shares = []
    for name, option in (("plain", ""), ("even", "--balanced-sampling")):
        options = f"--epochs 40 --batch-size 39 --image-size 1 --channels 1 {option}"
        options += " --std 1 --lr 0.1 --schedule cosine"
        bias = train(tasks["classes"], tmp_path / name, options, tmp_path / "blind.toml").weights[
            "fc1.bias"
        ]
        shares.append(expit(bias[1] - bias[0]))
    counts = json.loads(succeed(convoy("inspect", tasks["classes"], "--json")).stdout)[
        "class_counts"
    ]["train"]
    assert shares == pytest.approx([counts[1] / sum(counts), 0.5], abs=0.08)
