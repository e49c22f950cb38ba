"""What SCR and DINO share: input handling, the base estimator, the training loop and the model file."""

import time

# A source file that changes after this may differ from the code that is running.
imported_at = time.time()
