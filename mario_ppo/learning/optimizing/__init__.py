"""Turning a loss into a change of the weights."""
