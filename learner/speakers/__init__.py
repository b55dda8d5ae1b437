"""Speaker anatomies: the adult, a child, any age and sex, or a VocalTractLab speaker file."""
