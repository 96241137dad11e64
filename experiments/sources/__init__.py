"""Images from folders, arrays, TensorFlow Datasets and offline samples, through one input path."""
