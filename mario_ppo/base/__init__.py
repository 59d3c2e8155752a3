"""What every other package shares: records, random streams, files, and how a setting is declared."""
