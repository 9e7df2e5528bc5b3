"""Scenes, masks, labelled areas and class maps, each read a window at a time; and the map writer."""
