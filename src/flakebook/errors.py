"""The one exception that means "the input is wrong", as opposed to "flakebook is wrong"."""


class InputError(ValueError):
    """Bad input. The message is one line that names the file or argument, and the cause."""
