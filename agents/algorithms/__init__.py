"""Each algorithm's arithmetic in plain torch: the definition, the path for GPUs and images, and the oracle."""
