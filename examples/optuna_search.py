"""Searches for a learning rate and a weight decay with Optuna, which prunes poor trials early.

    python optuna_search.py data/fashion-mnist runs/search --launcher "srun -K --gpus-per-task=1"

The study lies beside its runs, so the same command goes on with it.
"""

import argparse
from pathlib import Path
from typing import Any

import convoy
import optuna


def objective(trial: optuna.Trial, args: argparse.Namespace) -> float:
    def goes_on(record: dict[str, Any]) -> bool:
        if record["event"] != "eval":
            return True
        trial.report(record["top1"], record["epoch"])
        return not trial.should_prune()

    run = convoy.train(
        data=args.data,
        model=args.model,
        out=args.out / f"trial-{trial.number}",
        epochs=args.epochs,
        lr=trial.suggest_float("lr", 1e-5, 1e-1, log=True),
        weight_decay=trial.suggest_float("weight_decay", 1e-5, 1e-3, log=True),
        launcher=args.launcher,
        on_event=goes_on,
    )
    if run.stopped:
        raise optuna.TrialPruned
    return float(max(record["top1"] for record in run.evals))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--model", default="resnet20")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--launcher", default="")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    journal = optuna.storages.journal.JournalFileBackend(str(args.out / "study.log"))
    study = optuna.create_study(
        study_name="search",
        storage=optuna.storages.JournalStorage(journal),
        load_if_exists=True,
        direction="maximize",
        sampler=optuna.samplers.TPESampler(seed=0),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=2),
    )
    study.optimize(lambda trial: objective(trial, args), n_trials=args.trials - len(study.trials))
    print(f"trial {study.best_trial.number} has {study.best_value:.2f}% with {study.best_params}")


if __name__ == "__main__":
    main()
