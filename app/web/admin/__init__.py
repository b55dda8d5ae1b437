"""The admin pages, under /admin, on which researchers manage studies."""
