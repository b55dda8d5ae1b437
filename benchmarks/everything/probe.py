"""Runs one command in this process and times a function that it calls.

Usage: `python -m benchmarks.everything.probe MODULE:FUNCTION ARGUMENT...`. The last line of output has the
function's CPU seconds and the peak memory of the largest process, in MB.
"""

import importlib
import os
import re
import resource
import sys
from pathlib import Path
from typing import Any

from babblelab.app.cli import main


def read_cpu_time_s() -> float:
    """Read the CPU time of this process and of its terminated children."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def read_peak_memory_mb(pid: int) -> float:
    """Read the peak resident set size of the process `pid`."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def profile_command(function_path: str, *arguments: str) -> None:
    """Run the command `arguments`, timing `function_path` ("module:function", relative to `babblelab`)."""
    module_name, _, function_name = function_path.partition(":")
    module = importlib.import_module(f"babblelab.{module_name}")
    function = getattr(module, function_name)
    call_times_s = []

    def time_call(*args: Any, **kwargs: Any) -> Any:
        start_s = read_cpu_time_s()
        result = function(*args, **kwargs)
        call_times_s.append(read_cpu_time_s() - start_s)
        return result

    setattr(module, function_name, time_call)
    main(arguments, standalone_mode=False)
    if not call_times_s:
        sys.exit(f"The command did not call {function_path}.")
    child_memory_mb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    print(f"\n{sum(call_times_s)} {max(read_peak_memory_mb(os.getpid()), child_memory_mb)}")


if __name__ == "__main__":
    profile_command(*sys.argv[1:])
