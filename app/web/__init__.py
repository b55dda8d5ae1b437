"""The Flask application and its WSGI servers. A web worker imports no library heavier than numpy."""
