"""Being an MCP server, and issuing its credentials."""
