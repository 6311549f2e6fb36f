"""What is kept: run folders, tables, migrations and locks."""
