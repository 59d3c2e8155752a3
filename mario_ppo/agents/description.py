"""What a checkpoint is, told without building its network or importing any module that it names.

`info` prints it, and the model card shows it on the Hub.
"""

import json
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mario_ppo.agents.folders import find_with_file
from mario_ppo.base.files import Json
from mario_ppo.base.settings import Values, as_number
from mario_ppo.config import Config
from mario_ppo.config.sharing import LEFT_OUT, left_out
from mario_ppo.config.trust import TRAINING_ONLY, code_flags, code_in
from mario_ppo.evaluation.settings import ALL_MODES
from mario_ppo.game.actions import ACTION_SETS, button_names

if TYPE_CHECKING:
    from mario_ppo.evaluation.scoring import Score

_MARIO_FIGURES = "clear_rate", "mean_x"
_RETURN_LABEL = "mean undiscounted return"
_SCORE_COLUMNS = {
    "stage": ("stage", "{}"),
    "mode": ("mode", "{}"),
    "episodes": ("episodes", "{}"),
    "clear_rate": ("cleared", "{:.0%}"),
    "clear_interval": ("95% interval", "{0[0]:.0%} to {0[1]:.0%}"),
    "mean_x": ("mean x", "{:.0f}"),
    "mean_share": ("share of level", "{:.0%}"),
    "mean_steps": ("mean steps", "{:.0f}"),
    "mean_return": (_RETURN_LABEL, "{:.2f}"),
    "causes": ("failures", "{}"),
}
FILM_FILE = "replay.mp4"  # the Hub plays a file of this name beside the card

_ABOUT_MODES = """\
`greedy` always takes the most likely action. `sampled` draws its actions from the policy. In Mario, each episode has
one life, `sampled` starts after up to 30 idle frames, and `sticky` also repeats the last frame's buttons a quarter of
the time."""


@dataclass(frozen=True)
class Description:
    checkpoint: str
    file: str
    format: int
    temperature: float
    stages: list[str]
    """Empty for another game, and for a file of the original trainer whose name gives no stage."""

    env: str
    observation: Values
    """The settings that shape a picture. Empty for a game that has none."""

    actions: list[str]
    """Mario's buttons for each action. Another game's outputs are only numbered."""

    network: Values
    steps: int | None
    seconds: float | None
    guide_used: bool
    scores: list[Json]
    """For each mode, what the evaluator measured during training."""

    versions: Json
    own_code: list[str]
    """The flags that name the user's code that it was trained with."""

    settings: Values

    def facts(self) -> dict[str, str]:
        """Short lines for people to read. What the file does not say is left out."""
        facts = {
            "game" if self.env else "stages": self.env or ", ".join(self.stages) or "not known",
            "env args": ", ".join(self.settings["env_arg"]),
            "rom": "" if self.settings["rom"] == "smb" else self.settings["rom"],
            "view": _listed(self.observation),
            "actions": ", ".join(self.actions),
            "frame skip": str(self.settings["frame_skip"]),
            "network": _listed(self.network),
            "temperature": f"{self.temperature:.3g}",
            "steps": "" if self.steps is None else f"{self.steps:,}" + ", with the guide" * self.guide_used,
            "seconds": "" if self.seconds is None else f"{self.seconds:,.0f}",
            "own code": shlex.join(self.own_code),
            "versions": _listed(self.versions),
        }
        return {name: text for name, text in facts.items() if text}


def _listed(values: Values) -> str:
    """A switch appears by its name alone, and only if it is on."""
    return ", ".join(name if value is True else f"{name} {value}" for name, value in values.items() if value)


def _notes(stored: object) -> dict[str, Any]:
    """A checkpoint's notes are optional, and another program may have written anything there."""
    return stored if isinstance(stored, dict) else {}


def _scores(row: Json, is_mario: bool) -> list[Json]:
    figures = "episodes", *(_MARIO_FIGURES if is_mario else ()), "mean_return"
    scores = {mode: {name: as_number(row.get(f"{mode}_{name}"), float) for name in figures} for mode in ALL_MODES}
    return [
        {"mode": mode, **score, "episodes": int(score["episodes"])}
        for mode, score in scores.items()
        if None not in score.values()
    ]


def describe(path: Path) -> Description:
    checkpoint, file = find_with_file(path)
    config, about = Config.as_written(checkpoint, path), _notes(checkpoint.about)
    env, settings = config.other_game.env, config.values()
    observation = {name: value for name, value in vars(config.observation).items() if name != "observe"}
    if config.observation.observe != "pixels":
        observation = {name: settings[name] for name in ("observe", "stack", "past_actions")}
    network = {name: settings[name] for name in ("algorithm", "encoder", "hidden", "lstm", "separate_critic")}
    network["parameters"] = sum(int(np.size(array)) for array in checkpoint.weights.values())
    stages = [str(stage) for stage in config.game.played_stages] if "stage" in checkpoint.settings else []
    actions = [button_names(buttons) for buttons in ACTION_SETS[config.game.actions]]
    if env:
        stages, actions = [], [str(number) for number in range(np.size(checkpoint.weights.get("actor.bias", ())))]
        observation = {name: observation[name] for name in observation if name not in ("view", "past_actions")}
        if not any(name.startswith("trunk.encoders.") for name in checkpoint.weights):
            observation, network["encoder"] = {}, None
    return Description(
        checkpoint=str(path),
        file=file,
        format=checkpoint.format,
        temperature=checkpoint.temperature,
        stages=stages,
        env=env,
        observation=observation,
        actions=actions,
        network=network,
        steps=as_number(checkpoint.progress.get("steps"), int),
        seconds=as_number(checkpoint.progress.get("seconds"), float),
        guide_used=bool(about.get("guide_used") or checkpoint.progress.get("guide_used")),
        scores=_scores(_notes(about.get("score")), not env),
        versions=_notes(about.get("versions")),
        own_code=code_flags(settings),
        settings=settings,
    )


def score_cells(
    scores: Sequence[Json], is_mario: bool = True, names: Iterable[str] = _SCORE_COLUMNS
) -> tuple[list[str], list[list[str]]]:
    """The header and the rows of a table, with a column for each of `names` that the scores have."""
    without = () if is_mario else (*_MARIO_FIGURES, "clear_interval", "mean_share", "causes")
    shown = {name: _SCORE_COLUMNS[name] for name in names if name in scores[0] and name not in without}
    rows = [[form.format(score[name]) for name, (_, form) in shown.items()] for score in scores]
    return [label for label, _ in shown.values()], rows


def markdown_table(header: list[str], rows: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(line)} |\n" for line in (header, ["---"] * len(header), *rows))


def _text(value: object) -> str:
    """Markdown that shows `value` as it is, on one line."""
    return re.sub(r"([\\`*_\[\]<>|&~$#!])", r"\\\1", " ".join(str(value).split()))


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return markdown_table([name.capitalize() for name in header], [list(map(_text, row)) for row in rows]).rstrip()


def _front_matter(repo: str, algorithm: str, scores: Sequence["Score"], is_mario: bool) -> str:
    """What the Hub searches by. Each value is JSON, which is also YAML, so no text can break out of it."""
    figure, label = ("clear_rate", "clear rate") if is_mario else ("mean_return", _RETURN_LABEL)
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


def model_card(repo: str, model: Description, scores: Sequence["Score"], has_film: bool) -> str:
    """The Hub's page for a model. `model` describes the shared file, so this tells nothing that was left out of it."""
    needs, is_mario, episodes = needed_to_load(model.settings), not model.env, max(score.episodes for score in scores)
    title = "Super Mario Bros." + ": The Lost Levels" * (model.settings["rom"] == "lost-levels")
    game = f"{title} {', '.join(model.stages)}" if is_mario else model.env
    command = ["mario-ppo", *eval_words(repo, model.settings), "--episodes", str(episodes)]
    arguments = [repr(f"hf://{repo}"), *(f"{name}={value!r}" for name, value in needs.items())]
    algorithm = model.settings["algorithm"]
    columns = "stage", "mode", "episodes", "mean_return", *_MARIO_FIGURES
    header, rows = score_cells(list(map(vars, scores)), is_mario, columns)
    paragraphs = [
        _front_matter(repo, algorithm, scores, is_mario),
        f"# {'An' if algorithm == 'a3c' else 'A'} {algorithm.upper()} agent for {_text(game)}",
        "It was trained with mario-ppo." + f" [A film]({FILM_FILE}) shows the start of a greedy episode." * has_film,
        "## Scores",
        "These were measured on this very file when it was published, on episodes that training never used.",
        _table(["stage" if is_mario else "game", *header[1:]], rows),
        _ABOUT_MODES,
        "The returns leave out the extra reward that it was trained with." * ("--extra-reward" in model.own_code),
        "## Using it",
        "It needs code that is not in this repository. Naming that code, as below, runs it." * bool(code_in(needs)),
        "Its level files or its cartridge were not shared. Give your own with --levels or --rom."
        * (LEFT_OUT in (model.settings["levels"], model.settings["rom"])),
        "Some of its game's arguments were not shared. Put your own in place of VALUE." * ("env_arg" in needs),
        f"```bash\n{shlex.join(command)}\n```",
        f"```python\nimport mario_ppo\n\nagent = mario_ppo.load({', '.join(arguments)})\n```",
        "## The model",
        _table(["Part", "Value"], model.facts().items()),
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"
