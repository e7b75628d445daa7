"""The only modules that import torch. The estimators import them lazily."""

import os

import torch

# A forked child would deadlock in the thread pool that it inherits.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))
