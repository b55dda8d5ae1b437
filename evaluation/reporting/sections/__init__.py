"""The sections that are common to all tasks. Each `build_*_section` function returns a `ReportSection`."""
