"""Backup and restore of a data directory and its database."""
