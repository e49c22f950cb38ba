"""Generated spectra: mixtures of peaks, on instruments that differ."""

import numpy as np
import pandas as pd

WAVELENGTHS = np.arange(1000, 1600, 10.0)


def peaks(centres, width, wavelengths=WAVELENGTHS):
    return np.exp(-(((wavelengths - np.asarray(centres)[:, None]) / width) ** 2))


def samples(rng, count):
    """Concentrations of six substances. The first is the label."""
    return rng.normal(size=(count, 6))


def scan(rng, concentrations, new=False, stray=0.0, wavelengths=WAVELENGTHS):
    """The new instrument adds ripples, and with `stray`, a peak whose height changes from scan to scan."""
    spectra = 2 + 0.1 * concentrations @ peaks(np.linspace(1100, 1500, 6), 90, wavelengths)
    spectra += rng.normal(0, 0.3, (len(spectra), 1)) + rng.normal(0, 0.002, spectra.shape)
    if new:
        spectra += 0.05 * np.sin(wavelengths / 35) + 0.03 * np.sin(wavelengths / 13) + 0.03 * np.sin(wavelengths / 7)
        spectra += rng.normal(0, stray, (len(spectra), 1)) * peaks([1090], 60, wavelengths)
    return pd.DataFrame(spectra, columns=[f"{own:g}" for own in wavelengths])


def transfer(rng, old, new, labels=0, **instrument):
    """The arguments of `fit`."""
    y = np.r_[old[:, 0], new[:labels, 0], np.full(len(new) - labels, np.nan)]
    x = pd.concat([scan(rng, old), scan(rng, new, True, **instrument)], ignore_index=True)
    return x, y + rng.normal(0, 0.03, len(y)), np.repeat([1, -1], [len(old), len(new)])
