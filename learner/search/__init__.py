"""The search for a gesture: articulatory objectives, optimisers and the loop that runs them."""
