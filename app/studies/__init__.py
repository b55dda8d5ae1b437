"""Study definitions: from a study file to stored settings, a design and a copy of the stimuli."""
