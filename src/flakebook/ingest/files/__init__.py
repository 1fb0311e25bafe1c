"""Getting at the bytes: folders, globs and archives."""
