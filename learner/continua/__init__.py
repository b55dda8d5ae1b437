"""Continua: series of gestures between two tokens, or along one acoustic dimension."""
