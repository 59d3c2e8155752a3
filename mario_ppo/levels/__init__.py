"""Levels as data: their record, their text, the game's own format, and a generator."""
