"""Scenes in, maps out: the band stack, training areas, the tile pipeline and the map writer."""
