"""Running a job: plan batches, send them through Dask to guarded processes, commit the results."""
