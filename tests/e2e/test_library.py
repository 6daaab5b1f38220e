"""examples/train.cpp, which trains through the library."""

from harness import CONVOY, Run, assert_same_run, run, succeed, train

EXAMPLE = CONVOY.parent / "examples/example_train"


def test_the_example_trains_as_the_program_does_and_the_library_prints_nothing(small, tmp_path):
    result = succeed(run([EXAMPLE, small, tmp_path / "library"]))
    expected = train(small, tmp_path / "program", "--epochs 2 --batch-size 32 --optimizer adam")
    assert_same_run(tmp_path / "library", expected)
    epochs = [f"epoch {own['epoch']}: {own['top1']:g}%" for own in Run(tmp_path / "library").evals]
    assert result.stdout.splitlines()[:-1] == epochs
    assert result.stdout.splitlines()[-1].startswith("balanced: ")
    assert result.stderr == ""


def test_a_failure_reaches_the_caller_as_an_exception(tmp_path):
    result = run([EXAMPLE, tmp_path / "absent", tmp_path / "run"])
    assert result.returncode == 1
    assert result.stderr.startswith("failed: ")
    assert "absent" in result.stderr
