"""--shuffle blocks: its order, what it reads, and what it goes with."""

import contextlib
import json
import shutil
import signal
import tomllib

import h5py
import numpy as np
import pytest
from clinic import PACKINGS, pack
from harness import (
    CONVOY,
    Run,
    assert_refused,
    assert_same_run,
    can_unshare,
    convoy,
    errors,
    fault,
    free_port,
    in_background,
    make_images,
    succeed,
    train,
    train_line,
)

SAMPLES = 20_000
LINE = "--shuffle blocks --global-batch 200 --threads 1"
TINY = 'layers = [{ type = "linear" }]'


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """From a source that is sorted by class, in 8 shards."""
    folder = tmp_path_factory.mktemp("mixed")
    images, labels = make_images(SAMPLES, (20, 20), 5, 0)
    order = np.argsort(labels, kind="stable")
    arrays = {"x_train": images[order], "y_train": labels[order]}
    np.savez(folder / "sorted.npz", **arrays, x_val=images[:300] // 2, y_val=labels[:300])
    succeed(convoy("pack", folder / "sorted.npz", folder / "shards", "--shuffle", "--shard-mb", 1))
    (folder / "tiny.toml").write_text(TINY)
    return folder / "shards"


def fit(mixed, out, options, **how):
    return train(mixed, out, f"{LINE} {options}", mixed.parent / "tiny.toml", **how)


@pytest.fixture(scope="module")
def whole(mixed, tmp_path_factory):
    return fit(mixed, tmp_path_factory.mktemp("whole"), "--epochs 2")


@pytest.fixture
def on_hosts(mixed, tmp_path):
    """Starts a rank for each of these host names. {host} in the options stands for its own."""
    unshare = can_unshare("--uts", "--ipc")
    if not unshare:
        pytest.skip("needs a system that allows namespaces")

    def start(hosts, options, env=None, apart=False):
        job = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(), "WORLD_SIZE": len(hosts)}
        enter = [word for word in unshare if apart or word != "--ipc"]
        with contextlib.ExitStack() as stack:
            ranks = []
            for rank, host in enumerate(hosts):
                own = f"{LINE} {options.format(host=host)}"
                line = train_line(mixed, tmp_path / "run", own, mixed.parent / "tiny.toml")
                named = ["sh", "-c", 'hostname "$0" && exec "$@"', host, CONVOY, *line]
                variables = job | {"RANK": rank} | (env or {})
                ranks.append(stack.enter_context(in_background([*enter, *named], variables)))
            return "".join(succeed(rank.finish()).stderr for rank in ranks)

    return start


def counting_reads(log, file):
    return fault("pread", file, rank="all", times=1e9, log=log)


def reads_in(log):
    """Each read's rank, bytes and path."""
    rows = (line.split(" ", 2) for line in log.read_text().splitlines())
    return [(int(rank), int(size), path) for rank, size, path in rows]


def test_pack_shuffle_mixes_a_sorted_source_and_loses_nothing(mixed):
    source = np.load(mixed.parent / "sorted.npz")
    pairs = []
    for path in sorted(mixed.glob("train-*.h5")):
        with h5py.File(path) as shard:
            pairs += zip(shard["labels"][:], map(bytes, shard["images"][:]), strict=True)
    assert sorted(pairs) == sorted(
        zip(source["y_train"], map(bytes, source["x_train"]), strict=True)
    )
    blocks = np.array([label for label, _ in pairs]).reshape(-1, 250)
    assert all(20 < count < 85 for block in blocks for count in np.bincount(block, minlength=5))
    with h5py.File(mixed / "val-00000.h5") as shard:
        assert (shard["labels"][:] == source["y_val"]).all()


@pytest.mark.parametrize(
    ("hosts", "options"), [("a", ""), ("aabbc", ""), ("ababab", ""), ("aab", "--mixup 0.4")]
)
def test_nodes_read_the_data_about_once_in_few_reads(on_hosts, mixed, tmp_path, hosts, options):
    log = tmp_path / "reads"
    on_hosts(hosts, f"--epochs 1 {options}", counting_reads(log, "shards/"))
    reads = reads_in(log)
    assert len(reads) <= SAMPLES / 50
    assert 1 <= sum(size for _, size, _ in reads) / (SAMPLES * 400) <= 1.3
    assert [rank for rank, _, path in reads if path.endswith(".json")] == [0]
    alone = fit(mixed, tmp_path / "alone", f"--epochs 1 {options}")
    assert Run(tmp_path / "run").losses == pytest.approx(alone.losses, abs=1e-4)


def test_a_nodes_ranks_share_one_virtual_nodes_blocks(on_hosts, tmp_path):
    log = tmp_path / "reads"
    on_hosts("aaaa", "--epochs 1 --virtual-nodes 1", counting_reads(log, "train-"))
    assert sum(size for _, size, _ in reads_in(log)) < 1.1 * SAMPLES * 400


def test_ranks_that_share_no_memory_have_a_cache_each(on_hosts, whole, tmp_path):
    on_hosts("aaa", "--epochs 2", apart=True)
    assert Run(tmp_path / "run").losses == pytest.approx(whole.losses, abs=1e-4)


def test_too_few_virtual_nodes_get_a_warning(on_hosts):
    assert "read the data 2.0 times" in on_hosts("ab", "--max-steps 1 --virtual-nodes 1")


def test_a_node_stages_only_its_own_shards(on_hosts, mixed, whole, tmp_path):
    log = tmp_path / "reads"
    options = f"--epochs 2 --stage-to {tmp_path}/disk-{{host}}"
    on_hosts("aabbcc", options, counting_reads(log, "shards/train-"))
    copies = [sorted(path.name for path in tmp_path.glob(f"disk-{h}/*/*.h5")) for h in "abc"]
    names = sorted(path.name for path in mixed.glob("train-*.h5"))
    assert copies == [names[:3], names[2:6], names[5:]]
    assert sum(size for _, size, _ in reads_in(log)) < 1.4 * SAMPLES * 400  # for both epochs
    assert Run(tmp_path / "run").losses == pytest.approx(whole.losses, abs=1e-4)


def test_nodes_begin_to_stage_at_different_shards(on_hosts, mixed, tmp_path):
    """Several copies are under way at once, so this needs more shards than that."""
    many = tmp_path / "many"
    np.savez(tmp_path / "big", x=np.zeros((200, 400, 400), np.uint8), y=np.arange(200) % 2)
    succeed(convoy("pack", tmp_path / "big.npz", many, "--shard-mb", 1))
    log = tmp_path / "reads"
    options = f"--data {many} --shuffle global --max-steps 1 --stage-to {tmp_path}/disk-{{host}}"
    on_hosts("ab", options, counting_reads(log, "many/train-"))
    first = {rank: int(path[-8:-3]) for rank, _, path in reversed(reads_in(log))}
    assert first[0] in range(8)
    assert first[1] in range(17, 25)


@pytest.mark.parametrize("stop", [1, 37, 100, 163])
def test_resuming_is_exact(mixed, whole, tmp_path, stop):
    fit(mixed, tmp_path, f"--max-steps {stop}")
    # The run remembers its order.
    line = "--global-batch 200 --threads 1 --max-steps 200"
    again = train(mixed, tmp_path, line, mixed.parent / "tiny.toml")
    assert again.losses == whole.losses
    settings = tomllib.loads((tmp_path / "config.toml").read_text())
    assert [settings[key] for key in ("shuffle", "virtual-nodes")] == ["blocks", 32]


def test_a_job_that_is_stopped_goes_on_exactly(mixed, whole, tmp_path):
    stop = fault("pread", "train-", skip=100, signal=signal.SIGTERM)
    line = train_line(mixed, tmp_path, f"{LINE} --epochs 2", mixed.parent / "tiny.toml")
    assert convoy(*line, env=stop).returncode == 75
    assert_same_run(fit(mixed, tmp_path, "--epochs 2").folder, whole)


def test_it_goes_on_with_other_ranks(mixed, whole, tmp_path):
    fit(mixed, tmp_path, "--max-steps 45", ranks=3)
    losses = fit(mixed, tmp_path, "--max-steps 200", ranks=2).losses
    assert losses == pytest.approx(whole.losses, abs=1e-4)


def test_class_weights_are_relative_to_the_splits_mean(mixed, whole, tmp_path):
    doubled = fit(mixed, tmp_path / "a", "--max-steps 5 --class-weights 2,2,2,2,2")
    assert doubled.losses == pytest.approx(whole.losses[:5], rel=1e-5)
    line = "--max-steps 100 --lr 0 --class-weights"
    epoch = fit(mixed, tmp_path / "b", f"{line} 9,1,1,1,1", ranks=2).losses
    by_class = [fit(mixed, tmp_path / w, f"{line} {w}").losses for w in ("1,1,1,1,1", "2,1,1,1,1")]
    # Weights of 9,1,1,1,1 are 8 times the second less 7 times the first, and sum to 13.
    assert epoch == pytest.approx(np.average(by_class, 0, [-7 * 5, 8 * 6]), rel=1e-4)


@pytest.mark.parametrize("task", PACKINGS)
def test_an_epoch_of_a_fold_has_each_sample_once_with_its_targets(clinic, tmp_path, task):
    """Without learning, an epoch's mean loss is the same in any order."""
    shards = pack(clinic, tmp_path / "shards", f"{PACKINGS[task]} --folds 4 --shuffle")
    folds = json.loads((shards / "convoy-manifest.json").read_text())["shards"][0]
    with h5py.File(shards / folds["file"]) as shard:
        samples = int((shard["folds"][:] != 1).sum())
    batch = next(size for size in range(3, samples + 1) if samples % size == 0)
    line = f"--fold 1 --lr 0 --epochs 1 --global-batch {batch} --shuffle"
    blocks = f"{line} blocks --virtual-nodes 2 --shuffle-window 8"
    ours, theirs = (
        train(shards, tmp_path / "a", blocks, ranks=2),
        train(shards, tmp_path / "b", f"{line} global"),
    )
    assert ours.losses != pytest.approx(theirs.losses, abs=1e-6)
    assert np.mean(ours.losses) == pytest.approx(np.mean(theirs.losses), rel=1e-5)
    assert ours.evals[-1]["loss"] == pytest.approx(theirs.evals[-1]["loss"], rel=1e-5)


def test_files_of_very_different_sizes_all_arrive(tmp_path):
    generator = np.random.default_rng(0)
    for index in range(120):
        side = 300 if index % 40 == 0 else 6 + index % 5
        path = tmp_path / f"source/{index % 3}/{index}.pgm"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(f"P5 {side} {side} 255\n".encode() + generator.bytes(side * side))
    succeed(convoy("pack", tmp_path / "source", tmp_path / "shards", "--shuffle"))
    line = "--lr 0 --epochs 1 --global-batch 6 --image-size 8 --shuffle"
    ours = train(tmp_path / "shards", tmp_path / "a", f"{line} blocks --shuffle-window 6")
    theirs = train(tmp_path / "shards", tmp_path / "b", f"{line} global")
    assert np.mean(ours.losses) == pytest.approx(np.mean(theirs.losses), rel=1e-5)


def test_a_damaged_sample_is_named(mixed, tmp_path):
    copy = shutil.copytree(mixed, tmp_path / "copy")
    with h5py.File(copy / "train-00003.h5", "r+") as shard:
        shard["images"][77, 0, 0] ^= 1
    result = convoy(*train_line(copy, tmp_path / "run", LINE, mixed.parent / "tiny.toml"))
    assert result.returncode == 2
    assert "train-00003.h5 is damaged: sample 77 " in errors(result)[0]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--balanced-sampling", "--class-weights balanced"),
        ("--no-shuffle", "contradict"),
        ("--virtual-nodes 201", "--virtual-nodes"),
        ("--shuffle global --virtual-nodes 4", "no effect"),
    ],
)
def test_what_cannot_go_with_it_is_refused(mixed, tmp_path, options, words):
    assert_refused(convoy(*train_line(mixed, tmp_path, f"{LINE} {options}")), words)


def test_shards_that_are_not_mixed_are_refused(small, tmp_path):
    assert_refused(convoy(*train_line(small, tmp_path, LINE)), "convoy pack --shuffle")
    line = ["bench", "loader", "--data", small, "--shuffle", "blocks"]
    assert_refused(convoy(*line), "convoy pack --shuffle")


def test_a_shard_is_read_only_when_it_is_needed(mixed, tmp_path):
    log = tmp_path / "reads"
    fit(
        mixed,
        tmp_path / "run",
        "--max-steps 1 --virtual-nodes 1",
        env=counting_reads(log, "train-"),
    )
    assert len({path for _, _, path in reads_in(log)}) <= 5


def test_the_benchmark_reads_blocks(mixed):
    line = ["--data", mixed, "--shuffle", "blocks", "--seconds", 0.1, "--json"]
    assert json.loads(succeed(convoy("bench", "loader", *line)).stdout)["images"] > 0
