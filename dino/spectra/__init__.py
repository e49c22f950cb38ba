"""Gaussian processes for spectra, in weight space, averaged over pretreatments and over ways the target may differ."""
