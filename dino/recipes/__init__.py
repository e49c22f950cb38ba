"""How each recipe of DINO-INIT learns its hyperparameters."""
