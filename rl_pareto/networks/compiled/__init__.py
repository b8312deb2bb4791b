"""The default perceptron, with its kernels and derivatives compiled by numba."""
