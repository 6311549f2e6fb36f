"""From a definition and what is stored to the runs that are wanted, and how they stand."""
