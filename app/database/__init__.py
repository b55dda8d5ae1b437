"""The database of the listening service: connections, table definitions and migrations."""
