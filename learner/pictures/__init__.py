"""Figures, animations and acoustic measurements of learned sets."""
