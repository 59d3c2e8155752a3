"""Watching the game: video files, a window, and the overlay beside the picture."""
