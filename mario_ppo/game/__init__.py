"""The rules of Super Mario Bros., over the RAM of a whole batch of consoles."""
