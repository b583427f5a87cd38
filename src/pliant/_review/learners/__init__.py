"""The models that learn from a review's answers, and the choice of what to ask next."""
