"""Importing this module refuses a Keras whose backend is not TensorFlow."""

REMEDY = "scae and rcae_tf need Keras's TensorFlow backend: set KERAS_BACKEND=tensorflow before Keras is imported"

try:
    import keras
except (ImportError, ValueError) as error:
    if getattr(error, "name", None) in ("keras", "tensorflow"):
        raise
    # Keras cannot be imported at all if its backend is unknown or not installed.
    raise ImportError(f"Keras could not load its backend ({error}). {REMEDY}") from error

if keras.config.backend() != "tensorflow":
    raise ImportError(f"Keras is using {keras.config.backend()}, but {REMEDY}")
