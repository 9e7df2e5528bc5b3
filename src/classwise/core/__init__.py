"""What every layer needs and none is about: messages, limits, names, options, threads and safe outputs."""
