"""/api/audit-log"""
