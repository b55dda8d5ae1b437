"""Audio, tables, pronunciations and stimulus sets: the base that the other packages share."""
