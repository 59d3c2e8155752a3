"""Steps a second with one actor-learner and with two: python benchmarks/a3c_scaling.py [NAME=VALUE ...]

It plays Mario unless given env=ID. The counts take turns, so that a change in the machine's speed meets both. Start-up
is left out, and so is the evaluator, which would have a core to itself only beside a single actor-learner.
"""

import statistics
import sys
import tempfile

import mario_ppo

TURNS, SECONDS = 2, 8
WARM_UP = 4  # updates


def rate(actor_learners, settings):
    rows = []

    def is_done(metrics):
        rows.append(metrics)
        return len(rows) > WARM_UP and metrics["seconds"] - rows[WARM_UP - 1]["seconds"] >= SECONDS

    with tempfile.TemporaryDirectory() as folder:
        fixed = {"algorithm": "a3c", "actor_learners": actor_learners, "eval_share": 0}
        mario_ppo.train(folder, on_update=is_done, **fixed | settings)
    first, last = rows[WARM_UP - 1], rows[-1]
    return (last["steps"] - first["steps"]) / (last["seconds"] - first["seconds"])


def main(*changes):
    settings = dict(word.split("=") for word in changes)
    turns = [(rate(1, settings), rate(2, settings)) for _ in range(TURNS)]
    one, two = map(statistics.fmean, zip(*turns, strict=True))
    print(f"1 actor-learner: {one:,.0f} steps/s\n2 actor-learners: {two:,.0f} steps/s, {two / one:.2f} times")


if __name__ == "__main__":
    main(*sys.argv[1:])
