"""From files to a table: loading, run files, workers, reports and training."""
