"""Secrets, agents in chat, and the rules that they work under."""
