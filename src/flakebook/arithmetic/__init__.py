"""Pure maths: numbers in, numbers out. Nothing here imports the rest of the package."""
