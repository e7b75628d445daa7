"""The Word Mover's Distance solver, its costs and its bounds. No estimators."""
