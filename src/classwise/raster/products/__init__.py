"""Imagery as it is downloaded, whose metadata names the bands and gives their scale, offset, date and clouds."""
