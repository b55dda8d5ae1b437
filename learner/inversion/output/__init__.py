"""The files that `invert` writes beside each resynthesis: the tract file and the animation."""
