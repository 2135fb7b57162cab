"""Being a client of MCP servers."""
