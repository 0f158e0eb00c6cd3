def watch(store):
    """The first word of each statement that reads or writes records, from now on."""
    statements, fetch = [], store.database.fetch

    def noting(conn, statement, *more, **options):
        statements.append(statement.split()[0])
        return fetch(conn, statement, *more, **options)

    store.database.fetch = noting
    return statements
