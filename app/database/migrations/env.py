"""Alembic environment. `schema.migrate_database` opens the connection and commits the transaction."""

from alembic import context

from babblelab.app.database.schema import metadata

if hasattr(context, "config"):  # the attribute exists only while Alembic runs this file
    connection = context.config.attributes["connection"]
    context.configure(connection=connection, target_metadata=metadata, render_as_batch=True)
    context.run_migrations()
