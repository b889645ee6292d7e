from alembic import context

# Airflow's own Alembic table has the default name, and the two may be given one database.
context.configure(connection=context.config.attributes["connection"], version_table="shipyard_version")
context.run_migrations()
