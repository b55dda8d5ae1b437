"""Prediction of people's closed-set accuracy from speech recognisers. It takes no part in learning.

`evidence` turns the recognisers' scores into features, `calibration` maps those to a probability, `run` has
the function `predict`, and `fitting` has `calibrate`, which fits a calibration to people's responses.
"""
