"""Any table in; arrays, labels and dates out. Labels go back on here too."""
