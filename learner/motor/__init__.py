"""Motor control: the mapping from a word and a point in the search space to articulatory gestures."""
