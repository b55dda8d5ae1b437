"""The exception for errors in the user's input."""


class InputError(Exception):
    """An error that the user can correct. The message names the cause and the file, row or word.

    The command line prints the message without a traceback.
    """
