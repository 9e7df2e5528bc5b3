"""What each command does, as a Python function. Keywords are the command's flags."""
