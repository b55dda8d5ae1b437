"""Long runs: worker processes, and output directories that can be resumed."""
