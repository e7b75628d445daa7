"""Sentence encoders that learn from running text: Skip-Thought and Quick-Thought."""
