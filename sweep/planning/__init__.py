"""Works out which runs a sweep needs, and their states, from its definition and the stored results."""
