"""The tasks that rsframe ships. Each is a folder, and is registered as any plugin's would be."""
