"""Acoustic-to-articulatory inversion: fitting a moving vocal tract to a recording (Chen and Sitzmann)."""
