"""The scikit-learn estimators; `dino` exports them."""
