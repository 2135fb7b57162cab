"""The routes of agent sessions: snake_case, with no envelope."""
