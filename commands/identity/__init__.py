"""Accounts, logins, organizations and who belongs to them."""
