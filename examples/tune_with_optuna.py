"""Tunes two settings on 1-1 with Optuna, and ends the trials that fall behind: python examples/tune_with_optuna.py

It needs `pip install optuna`. Each trial is an ordinary run, in runs/tuning_<date>_<time>/.
"""

import statistics
import time
from pathlib import Path

import optuna

import mario_ppo

REPORT_EVERY = 10  # updates; one alone is too noisy to judge a trial by


def run_trial(trial, folder, settings):
    """Gives the mean reward of a step over the trial's last updates."""
    rewards = []

    def report(metrics):
        rewards.append(metrics["reward_mean"])
        if metrics["update"] % REPORT_EVERY:
            return False
        trial.report(statistics.fmean(rewards[-REPORT_EVERY:]), step=int(metrics["update"]))
        return trial.should_prune()  # True saves the run and stops it

    summary = mario_ppo.train(
        folder / f"trial-{trial.number}",
        lr=trial.suggest_float("lr", 1e-4, 1e-2, log=True),
        entropy_weight=trial.suggest_float("entropy_weight", 1e-3, 1e-1, log=True),
        guide="off",  # the guide pays its own rewards
        on_update=report,
        **settings,
    )
    if summary["ended"] == "stopped by on_update":
        raise optuna.TrialPruned
    return statistics.fmean(rewards[-REPORT_EVERY:])


def tune(folder, trials, **settings):
    pruner = optuna.pruners.MedianPruner(n_startup_trials=2)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0), pruner=pruner)
    study.optimize(lambda trial: run_trial(trial, folder, settings), n_trials=trials)
    return study


if __name__ == "__main__":  # workers are spawned, and import this file again
    folder = Path("runs", time.strftime("tuning_%Y-%m-%d_%H-%M-%S"))
    print(tune(folder, trials=20, total_steps=100_000, eval_share=0).best_params)
