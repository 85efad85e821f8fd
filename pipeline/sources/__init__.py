"""Where pages come from. A source lists its inputs on the client, and reads them on workers."""
