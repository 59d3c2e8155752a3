"""The version of mario-ppo."""

__version__ = "0.1.0"
