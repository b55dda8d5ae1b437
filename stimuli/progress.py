"""The progress display of long loops, on standard error."""

import sys
import time
from collections.abc import Iterable, Iterator

LOG_INTERVAL_S = 10.0


def track_progress[Item](items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    """Yield `items`, showing a progress bar in a terminal, or a line every `LOG_INTERVAL_S` elsewhere."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import track

        yield from track(items, description, total=total, console=Console(stderr=True))
        return
    last_update_s = time.monotonic()
    for done_count, item in enumerate(items, 1):
        yield item
        if time.monotonic() - last_update_s > LOG_INTERVAL_S:
            # Not a log record: a notebook, where logging is unconfigured, must show progress too.
            sys.stderr.write(f"{description}: {done_count} of {total}\n")
            last_update_s = time.monotonic()
