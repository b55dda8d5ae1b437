"""Creates stimulus sets: vocal tracts, motor control, synthesis, auditory feedback and search."""
