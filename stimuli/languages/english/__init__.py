"""English: its readings of numbers and symbols, its spelling variants, and its `Language`."""
