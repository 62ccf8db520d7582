"""File formats: reading CSV, TSV, JSON, Parquet and workbooks into tables, and writing them."""
