"""PostgreSQL: COPY to a staging table, then merge, all in one transaction."""
