"""Any table in; one record of array, labels and dates out. Labels go back on here too.

Read each argument once, in the public function, and pass the record on::

    table = read_rows(X)                    # arrays.py; or read_table(X, name) for any shape
    table.values, table.columns, table.index

    table = oldest_first(X)                 # dates.py: the same, with its rows sorted by date
    date_order(table), rows_before(table, at), date_span(table)

    table = read_table(Y, "Y")              # new rows, to score against a fit
    rows = as_new_rows(table, fit.labels, p, "Y")           # new_rows.py
    return per_row(scores, table)           # one result a row
    return labelled(cleaned, *table.axes)   # labels.py: a result of the table's own shape

    classes = read_labels(y, table.index, "y")              # groups or classes, of any type

Every function that takes a table also takes a `Table`, at no cost. Never look at the user's object
again: a second look computes a Dask frame twice, and finds a pyarrow stream empty.
"""
