"""A trained agent: loading, scoring, watching and exporting it."""
