"""Scoring a policy, the evaluator process, and video."""
