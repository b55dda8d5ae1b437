"""Speech recognisers as listeners: they take dictation or choose from a closed set of alternatives."""
