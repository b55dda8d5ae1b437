"""Export of learned sets to the file formats of VocalTractLab and Praat."""
