"""The `muscles` tract: a soft body in two dimensions, simulated by the material point method."""
