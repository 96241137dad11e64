"""The exception for a caller's mistake."""


class InputValueError(ValueError):
    """Images, codes or settings that cannot be used. The message says why, and is fit to show to a user."""
