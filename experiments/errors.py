"""The one type of error that is the user's to put right."""


class UserError(ValueError):
    """A mistake in the options or the files. The command shows it as one line; any other error is a bug of ours."""
