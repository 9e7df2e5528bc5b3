"""The options of the jobs, in groups by purpose. A new option is one field of one group."""
