"""Without torch, pytest cannot import the networks or run the doctests of the estimators."""

from importlib.util import find_spec

collect_ignore = [] if find_spec("torch") else ["_torch", "quick_thought.py", "skip_thought.py"]
