"""The strategies, which decide from the results so far which runs to train next. They do no I/O."""
