"""Process resource limits. The default of 256 or 1,024 open files is too low for a busy study's sockets."""

from contextlib import suppress

MIN_OPEN_FILES = 8192


def raise_open_file_limit() -> None:
    """Raise the soft limit on open files to `MIN_OPEN_FILES`, or to the hard limit if that is lower.

    This is a no-op on Windows, which has neither the `resource` module nor a limit on sockets.
    """
    with suppress(ImportError, ValueError, OSError):
        import resource

        soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft_limit < MIN_OPEN_FILES:
            new_limit = min(MIN_OPEN_FILES, hard_limit) if hard_limit > 0 else MIN_OPEN_FILES
            resource.setrlimit(resource.RLIMIT_NOFILE, (new_limit, hard_limit))
