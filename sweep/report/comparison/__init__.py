"""What `sweep compare` shows: in the terminal, on the page, as JSON and for a paper."""
