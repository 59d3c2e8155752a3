"""Teach a PPO agent to play Super Mario Bros."""

__version__ = "0.1.0"
