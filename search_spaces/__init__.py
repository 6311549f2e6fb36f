"""What to try: sweep files, their expansion, presets and importers."""
