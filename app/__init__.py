"""What people run: the listening service, the root of the command line and the demo."""
