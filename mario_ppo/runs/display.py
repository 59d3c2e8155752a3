"""What the user sees while training: a live panel on a terminal or plain lines anywhere else, and fresh plots."""

import collections
import contextlib
import gc
import logging
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from rich.console import Console
from rich.live import Live
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from mario_ppo.base.batch import Episode
from mario_ppo.base.files import write_atomically
from mario_ppo.base.terminal import tell
from mario_ppo.game.causes import commonest_causes
from mario_ppo.game.environment import MarioEpisode
from mario_ppo.runs.metrics import episode_means
from mario_ppo.runs.settings import RunSettings

_LINE_SECONDS = 10.0
_PANEL_SECONDS = 0.5
_RECENT_EPISODES = 100
_PLOT_SECONDS = 30.0
_LARGEST_SHARE = 0.01  # of the run's time: a long run's tables take longer to read, so it is drawn less often


def clock_time(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


class Display:
    def __init__(self, title: str, settings: RunSettings) -> None:
        self._title, self._settings = title, settings
        self._episodes: collections.deque[Episode] = collections.deque(maxlen=_RECENT_EPISODES)
        self._rates: collections.deque[float] = collections.deque(maxlen=20)
        self._furthest_x: float = 0
        self._due = 0.0
        self._live = None
        if sys.stderr and sys.stderr.isatty() and not (console := Console(stderr=True)).is_dumb_terminal:
            self._live = Live(console=console, auto_refresh=False, redirect_stdout=False)
            self._live.start()

    def show(self, row: Mapping[str, float], episodes: Sequence[Episode], evaluation: str) -> None:
        self._episodes += (episode for episode in episodes if episode.is_whole)
        self._rates.append(row["steps_per_second"])
        self._furthest_x = max(self._furthest_x, row.get("furthest_x", 0))
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + (_PANEL_SECONDS if self._live else _LINE_SECONDS)
        fields = self._fields(row) | {"evaluation": evaluation}
        if not self._live:
            tell(" | ".join(f"{name} {value}" for name, value in fields.items()))
            return
        table = Table.grid(padding=(0, 2))
        for name, value in fields.items():
            table.add_row(Text(name, "dim"), Text(value))
        try:
            self._live.update(Panel(table, title=Text(self._title), title_align="left"), refresh=True)
        except OSError:  # the terminal has gone
            self._live = None

    def close(self) -> None:
        if self._live:
            with contextlib.suppress(OSError):
                self._live.stop()

    def _fields(self, row: Mapping[str, float]) -> dict[str, str]:
        rate = len(self._rates) / sum(1 / each for each in self._rates)
        left = (self._settings.total_steps - row["steps"]) / rate
        if self._settings.max_seconds:
            left = min(left, self._settings.max_seconds - row["seconds"])
        fields = {
            "steps": f"{row['steps']:,} at {rate:,.0f}/s",
            "time": f"{clock_time(row['seconds'])}, at most {clock_time(max(left, 0))} left",
        }
        recent = episode_means(self._episodes)
        if "episode_reward" in recent:
            fields["reward"] = f"{recent['episode_reward']:.1f}"
        if "clear_rate" in recent:
            fields["x"] = f"{recent['mean_x']:.0f}, furthest {self._furthest_x}"
            fields["sampled"] = f"clears {recent['clear_rate']:.0%} of the last {recent['episodes']} in training"
        if causes := commonest_causes(each.cause for each in self._episodes if isinstance(each, MarioEpisode)):
            fields["ended by"] = causes
        if row["guided_stages"]:
            fields["guide"] = "on" if row["guided_stages"] == 1 else f"on for {row['guided_stages']} stages"
        return fields


class Plotter:
    """The learner draws the plots itself, since a process for this would cost 30 MB more."""

    def __init__(
        self, folder: Path, title: str, goal: str = "clear", maps: Callable[[Path], Mapping[str, bytes]] = lambda _: {}
    ) -> None:
        """`maps` gives further files for the folder, by name."""
        self._folder, self._title, self._goal, self._maps = folder, title, goal, maps
        self._due = time.monotonic() + _PLOT_SECONDS

    def refresh(self) -> None:
        if time.monotonic() >= self._due:
            self.draw()

    def draw(self) -> None:
        """No failure here may end the run."""
        started = time.monotonic()
        try:
            from mario_ppo.runs.plots import run_plots  # only here, as matplotlib is slow to import

            files = {**run_plots(self._folder, self._title, self._goal), **self._maps(self._folder)}
            for name, content in files.items():
                with contextlib.suppress(PermissionError):  # a PDF reader on Windows holds its file
                    write_atomically(self._folder / name, content)
        except Exception as error:  # matplotlib raises many kinds, some for the user's own matplotlibrc
            logging.getLogger(__name__).warning("the run's plots could not be drawn: %s", error)
        gc.collect()  # figures are cycles, and would pile up between collections
        now = time.monotonic()
        self._due = now + max(_PLOT_SECONDS, (now - started) / _LARGEST_SHARE)
