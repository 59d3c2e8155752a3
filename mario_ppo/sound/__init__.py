"""The game's music and effects, made from its writes to the sound chip."""
