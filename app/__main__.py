"""`python -m babblelab.app` is the `babblelab` command."""

from babblelab.app.cli import main

if __name__ == "__main__":
    main(prog_name="babblelab")
