"""The freshness schedule: a budget of refetches, spent where they keep the most score fresh."""
