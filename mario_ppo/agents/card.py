"""The model card: the page that the Hub shows for a published model."""

import json
import re
import shlex
from collections.abc import Sequence

from mario_ppo.agents.description import RETURN_LABEL, Description
from mario_ppo.base.settings import Values
from mario_ppo.config.sharing import left_out
from mario_ppo.config.trust import TRAINING_ONLY, code_flags, code_in
from mario_ppo.evaluation.scoring import Score

FILM_FILE = "replay.mp4"  # the Hub plays a file of this name beside the card

_MODES = """\
`greedy` always takes the most likely action. `sampled` draws its actions from the policy. In Mario, each episode has
one life, `sampled` starts after up to 30 idle frames, and `sticky` also repeats the last frame's buttons a quarter of
the time."""


def _text(value: object) -> str:
    """Markdown that shows `value` as it is, on one line."""
    return re.sub(r"([\\`*_\[\]<>|&~$#!])", r"\\\1", " ".join(str(value).split()))


def _table(rows: Sequence[Sequence[object]]) -> str:
    header, *body = (f"| {' | '.join(map(_text, row))} |" for row in rows)
    return "\n".join([header, "|---" * len(rows[0]) + "|", *body])


def _score_table(scores: Sequence[Score], is_mario: bool) -> str:
    rows = [["Stage" if is_mario else "Game", "Mode", "Episodes", RETURN_LABEL.capitalize(), "Cleared", "Mean x"]]
    for s in scores:
        rows.append(
            [s.stage, s.mode, str(s.episodes), f"{s.mean_return:.2f}", f"{s.clear_rate:.0%}", f"{s.mean_x:.0f}"]
        )
    return _table(rows if is_mario else [row[:4] for row in rows])


def _front_matter(repo: str, algorithm: str, scores: Sequence[Score], is_mario: bool) -> str:
    """What the Hub searches by. Each value is JSON, which is also YAML, so no text can break out of it."""
    figure, label = ("clear_rate", "clear rate") if is_mario else ("mean_return", RETURN_LABEL)
    results = [
        {
            "task": {"type": "reinforcement-learning"},
            "dataset": {"type": "super-mario-bros" if is_mario else "gymnasium", "name": score.stage},
            "metrics": [
                {"type": f"{score.mode}_{figure}", "name": f"{score.mode} {label}", "value": getattr(score, figure)}
            ],
        }
        for score in scores
    ]
    fields = {
        "library_name": "mario-ppo",
        "pipeline_tag": "reinforcement-learning",
        "tags": ["deep-reinforcement-learning", algorithm, *(["super-mario-bros"] if is_mario else [])],
        "model-index": [{"name": repo, "results": results}],
    }
    return "\n".join(["---", *(f"{name}: {json.dumps(value)}" for name, value in fields.items()), "---"])


def needed_to_load(settings: Values) -> Values:
    """What whoever loads a shared model has to give: the code that it plays with, and the arguments left out."""
    code = {name: word for name, word in code_in(settings) if name not in TRAINING_ONLY}
    asked = [f"{key}=VALUE" for key in left_out(settings["env_arg"])]
    return code | ({"env_arg": asked} if asked else {})


def eval_words(repo: str, settings: Values) -> list[str]:
    needs = needed_to_load(settings)
    asked = ["--env-arg", *needs["env_arg"]] if "env_arg" in needs else []
    return ["eval", "--checkpoint", f"hf://{repo}", *code_flags(needs), *asked]


def model_card(repo: str, model: Description, scores: Sequence[Score], has_film: bool) -> str:
    """`model` describes the shared file, so the card can tell nothing that was left out of it."""
    needs, is_mario, episodes = needed_to_load(model.settings), not model.env, max(score.episodes for score in scores)
    title = "Super Mario Bros." + ": The Lost Levels" * (model.settings["rom"] == "lost-levels")
    game = f"{title} {', '.join(model.stages)}" if is_mario else model.env
    command = ["mario-ppo", *eval_words(repo, model.settings), "--episodes", str(episodes)]
    arguments = [repr(f"hf://{repo}"), *(f"{name}={value!r}" for name, value in needs.items())]
    algorithm = model.settings["algorithm"]
    paragraphs = [
        _front_matter(repo, algorithm, scores, is_mario),
        f"# {'An' if algorithm == 'a3c' else 'A'} {algorithm.upper()} agent for {_text(game)}",
        "It was trained with mario-ppo." + f" [A film]({FILM_FILE}) shows the start of a greedy episode." * has_film,
        "## Scores",
        "These were measured on this very file when it was published, on episodes that training never used.",
        _score_table(scores, is_mario),
        _MODES,
        "The returns leave out the extra reward that it was trained with." * ("--extra-reward" in model.own_code),
        "## Using it",
        "It needs code that is not in this repository. Naming that code, as below, runs it." * bool(code_in(needs)),
        "Some of its game's arguments were not shared. Put your own in place of VALUE." * ("env_arg" in needs),
        f"```bash\n{shlex.join(command)}\n```",
        f"```python\nimport mario_ppo\n\nagent = mario_ppo.load({', '.join(arguments)})\n```",
        "## The model",
        _table([("Part", "Value"), *model.facts().items()]),
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"
