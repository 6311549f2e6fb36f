"""Where runs execute: slots that fork a child per run, and the executors that feed them."""
