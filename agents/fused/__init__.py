"""The algorithms of `algorithms/` again, for multilayer perceptrons on a CPU, with explicit gradients."""
