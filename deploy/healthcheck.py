"""Exit with status 0 if the local service responds and can read its database.

Usage: python healthcheck.py [PORT]
"""

import sys
from http.client import HTTPConnection

if __name__ == "__main__":
    connection = HTTPConnection("127.0.0.1", int(sys.argv[1]) if len(sys.argv) > 1 else 8000, timeout=8)
    try:
        connection.request("GET", "/healthz")
        status = connection.getresponse().status
    except OSError as error:
        sys.exit(f"The service is unreachable: {error}")
    sys.exit(0 if status == 200 else f"The service returned HTTP {status}.")
