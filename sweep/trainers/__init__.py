"""What executes a run: a built-in agent, the user's function or the user's command."""
