"""The store on SQLite and PostgreSQL: connections, tables and the unit of work."""
