from ._read import read_table as read_table
