"""Scoring a policy: the modes, the evaluator process, and the full game."""
