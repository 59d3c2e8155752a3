"""What a user has chosen, in layers: the defaults of the algorithm, then a preset, then a config file, then flags."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from mario_ppo.base.settings import Values, plain_name, rules_of
from mario_ppo.config import SETTINGS, Config, as_meant, checked_values, for_its_game, refuse_mario_only
from mario_ppo.config.algorithms import DEFAULTS, MARIO_DEFAULTS, refuse_unused, uses
from mario_ppo.config.files import ConfigFile, read_config
from mario_ppo.config.formats import MISSING_SETTINGS
from mario_ppo.config.presets import PRESETS
from mario_ppo.errors import InputError, suggest
from mario_ppo.learning.settings import OFF_POLICY
from mario_ppo.runs.checkpoint import Checkpoint

# A stage that the user names replaces these among the settings that come with --init-from.
_REPLACED_BY = {"stages": ("world", "stage"), "world": ("stages",), "stage": ("stages",)}


@dataclass(frozen=True)
class Choices:
    own: Values = field(default_factory=dict)
    """The config file's settings, with the flags over them."""

    preset: Values = field(default_factory=dict)
    format: int | None = None
    """The config file's, if it has one. That format's table then takes the place of today's defaults."""

    preset_name: str | None = None
    """None unless the user named a preset."""

    named: tuple[str, ...] = ()
    """The settings that the user has asked for, and that the algorithm must therefore use."""

    def for_new_run(self) -> Values:
        values = self.preset | self.own
        algorithm = values.get("algorithm", "ppo")
        refuse_unused(algorithm, self.named)
        if values.get("env"):
            values = {name: value for name, value in values.items() if (name, value) != ("guide", "off")}
            values = PRESETS["general"] | DEFAULTS[algorithm] | values
        else:
            values = MARIO_DEFAULTS.get(algorithm, DEFAULTS[algorithm]) | values
        if self.format is None:
            return values
        return for_its_game({**MISSING_SETTINGS[self.format], "env": values.get("env", "")}) | values

    def config(self) -> Config:
        return Config().updated(self.for_new_run())

    def check_preset_fits(self, run: Config) -> None:
        """A preset also stands for the defaults that it leaves alone, wherever another preset differs from them."""
        if not self.preset_name:
            return
        stored = run.values()
        meant = (
            Config().values()
            | replace(self, own={name: stored[name] for name in ("env", "algorithm")} | self.own).for_new_run()
        )
        for name in (name for preset in PRESETS.values() for name in preset if name not in self.own):
            if meant[name] != stored[name] and not rules_of(SETTINGS[name][1]).changeable:
                raise InputError(
                    f"the preset {self.preset_name} conflicts with this run, as {name} cannot change from "
                    f"{stored[name]!r} to {meant[name]!r}: leave out the preset, or start a new run with --init-from"
                )

    def inheriting(self, source: Checkpoint) -> "Choices":
        """A run that starts from another's weights takes its stage too, and all that shapes its network."""
        shaping = [name for name, (section, _) in SETTINGS.items() if section in ("observation", "network")]
        replaced = next((others for name, others in _REPLACED_BY.items() if self.own.get(name)), ())
        stage = [name for name in ("world", "stage", "stages") if name in source.settings and name not in replaced]
        stored = as_meant(source.settings, source.format)
        algorithms = stored["algorithm"], self.own.get("algorithm", stored["algorithm"])
        if len({algorithm in OFF_POLICY for algorithm in algorithms}) > 1:
            raise InputError(f"{algorithms[1]} cannot use a network of {algorithms[0]}: leave out --init-from")
        inherited = {
            name: stored[name] for name in (*stage, "rom", "actions", "frame_skip", *shaping) if name in stored
        }
        return replace(self, preset=self.preset | inherited)


def choose(preset: str | None = None, file: Path | None = None, flags: Mapping[str, object] | None = None) -> Choices:
    written = read_config(file) if file else ConfigFile({})
    name = plain_name(str(preset or written.preset or "fast"))
    if name not in PRESETS:
        raise InputError(f"there is no preset {name!r}: {suggest(name, PRESETS, 'use ' + ' or '.join(PRESETS))}")
    own = written.values | checked_values(flags or {})
    if own.get("env"):
        refuse_mario_only(flags or {})
    # A run's own config.toml lists every setting, also those that its algorithm ignored.
    in_file = [
        each for each in written.values if not written.format or uses(written.values.get("algorithm", "ppo"), each)
    ]
    named = (*(flags or {}), *in_file, *PRESETS[name])
    return Choices(own, PRESETS[name], written.format, name if preset or written.preset else None, named)


def check_one_choice_of_stage(own: Mapping[str, object]) -> None:
    if own.get("stages") and (own.get("world", 1), own.get("stage", 1)) != (1, 1):
        raise InputError("--stages stands in place of --world and --stage: give one or the other")
