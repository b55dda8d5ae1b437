"""Alembic migrations. Never edit a released revision; add a new one for each schema change."""
