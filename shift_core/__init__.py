"""What SCR and DINO share: input handling, the base estimator, the training loop and the model file."""
