//! Columns of data from a CSV file.
