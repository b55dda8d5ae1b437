"""Synthesis engines: VocalTractLab, and a fast approximation of it for the search."""
