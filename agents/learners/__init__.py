"""What surrounds an engine's arithmetic: exploration, experience and schedules. Nothing here imports torch."""
