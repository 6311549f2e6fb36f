"""What learns: the built-in agents, their environments and their training loop."""
