"""What a sweep's results look like: in the terminal, on a page, and as files for other tools."""
