"""Training of the perception models, the tract models and the repertoires."""
