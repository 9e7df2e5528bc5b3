"""The drop-in commands. They only translate arguments and files, and hold no mathematics."""
