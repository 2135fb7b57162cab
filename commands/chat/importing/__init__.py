"""Importing people, conversations and messages from Slack."""
