"""Reading an export of a Slack workspace. Nothing here uses the network."""
