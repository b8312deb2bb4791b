"""Constrained reinforcement learning experiments on Ray."""
