"""The parts that results share, each as sections and as data for JSON."""
