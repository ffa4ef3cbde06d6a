"""Files in and out."""

from layermatch.io.recordings import read_recording, write_recording

__all__ = ["read_recording", "write_recording"]
