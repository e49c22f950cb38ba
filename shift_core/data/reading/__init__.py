"""Users' files: CSV, TSV, Excel and Parquet as people really save them."""
