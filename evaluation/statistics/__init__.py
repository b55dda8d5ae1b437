"""Intervals, tests and a mixed model for responses clustered by listener, word and talker."""
