"""The output folder, which is a job's only state. docs/dataset.md describes the format."""
