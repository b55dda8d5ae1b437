"""Rehearsals: simulated listeners who take a study over HTTP, as a browser does."""
