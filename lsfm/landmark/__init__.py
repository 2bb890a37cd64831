"""Finding a face in a scan and placing its 68 landmarks."""
