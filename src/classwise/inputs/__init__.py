"""Opens what a user gives, as a file or in memory: decides what it is, and makes samples, a scene or a model."""
