"""Mechanisms that know no domain word."""
