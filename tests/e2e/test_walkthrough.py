"""The manual's walk-through, line by line on a real Slurm, but small."""

import json
import re
import shutil

import pytest
from clinic import read_table, write_clinic
from harness import ROOT, Run, succeed
from oracle import save

timm = pytest.importorskip("timm", reason="needs timm: scripts/install-pytorch")

SMALL = "--image-size 32 --epochs 1 --batch-size 8 --device cpu --threads 1"


def test_a_table_becomes_folds_a_report_and_an_ensembles_predictions(slurm, tmp_path):
    rows = write_clinic(tmp_path / "clinic", patients=20)
    shutil.copytree(tmp_path / "clinic/images", tmp_path / "new-images")
    (tmp_path / "new-images/empty.jpg").touch()
    (tmp_path / "slurm").symlink_to(ROOT / "slurm")
    # As the hub's cache would have it, but untrained.
    model = timm.create_model("efficientnet_b0")
    cached = tmp_path / "hub/models--timm--efficientnet_b0.ra_in1k"
    snapshot = cached / "snapshots" / ("c0" * 20)
    snapshot.mkdir(parents=True)
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text(snapshot.name)
    save(model, snapshot / "model.safetensors")
    config = {"architecture": "efficientnet_b0", "pretrained_cfg": model.pretrained_cfg}
    (snapshot / "config.json").write_text(json.dumps(config))

    page = (ROOT / "docs/walkthrough.md").read_text().replace("\\\n", " ")
    lines = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    # `sbatch --wait` looks ever more seldom.
    wait = 'while [ -n "$(squeue -h)" ]; do sleep 0.2; done'
    script = re.sub("(?m)^sbatch .*", lambda line: f"{line[0]} {SMALL}; {wait}", lines)
    variables = f"HF_HUB_CACHE={tmp_path}/hub HF_HUB_OFFLINE=1"
    result = succeed(slurm(f"env -C {tmp_path} {variables} bash -ec", script))

    assert result.stdout.count("5 of 5 folds\n") == 2
    assert (tmp_path / "sheet.png").exists()
    for name, metric, columns in [
        ("diagnosis", "f1", ["benign", "malignant"]),
        ("age", "mae", ["age"]),
    ]:
        runs = tmp_path / "runs" / name
        assert all(Run(runs / str(fold)).evals[0][metric] >= 0 for fold in range(5))
        assert "Cross-validation" in (runs / "report.html").read_text()
        held_out = read_table(runs / "out-of-fold-predictions.csv")
        assert sorted(row["name"] for row in held_out) == [row[0] for row in rows]
        predicted = read_table(tmp_path / f"{name}.csv")
        assert (len(predicted), list(predicted[0])) == (len(rows), ["name", "prediction", *columns])
    assert result.stderr.count("mean   of 5 model(s), on each image and its mirror image") == 2
