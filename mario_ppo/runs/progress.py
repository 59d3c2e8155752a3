"""How far a run has come."""

from dataclasses import dataclass


@dataclass
class Progress:
    update: int = 0
    steps: int = 0
    """Those trained on and those spent on searching."""

    seconds: float = 0.0
    met_marks: bool = False
    solved: bool = False
    """Whether it met the marks with no help from RAM."""

    guide_used: bool = False
    search_steps: int = 0
    first_greedy_clear_seconds: float | None = None
    evaluated_update: int = 0
