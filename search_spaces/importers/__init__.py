"""Other tools' sweeps as sweep files, and their tables of results as runs. Nothing read is ever evaluated."""
