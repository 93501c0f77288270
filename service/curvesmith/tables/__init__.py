"""Tables as people and instruments save them, read into columns.

Bytes become a grid of cells (`delimited`, `workbook`), the table is found among the titles and
footers (`layout`, `header`), and each column is converted (`conversion`). `reading` is the way in.
"""
