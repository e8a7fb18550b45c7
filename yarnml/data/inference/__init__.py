"""`Dataset.infer`: a function's results for every row of an input, as a folder of Parquet files."""
