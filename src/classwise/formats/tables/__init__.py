"""Feature tables: delimited text, workbooks, Parquet, ARFF, LIBSVM, NumPy archives and VisionX vectors."""
