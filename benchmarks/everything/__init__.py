"""The CPU time and memory of every command, of the function that it calls, and of each page of a study."""
