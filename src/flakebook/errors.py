"""The exceptions that mean "the input is wrong", as opposed to "flakebook is wrong"."""


class InputError(ValueError):
    """Bad input. The message is one line that names the file or argument, and the cause."""


class Unreadable(Exception):
    """This file gives no attempts. The message is the cause, in one line, without the file's name."""
