"""glm, Firth, FLIC and FLAC: from a `Design` to a fit, and tests between fits."""
