"""Studies of networks that are all shown one set of images."""
