"""The differentiable speech simulator: a time-varying tube, excited by the glottis and by turbulence."""
