"""Files that hold many pages. Each kind has `split`, for the client, and `read`, for workers."""
