"""How good a model or a map is: measures, validation, area estimates and the audit of training areas."""
