"""Agents in chat, and what governs them."""
