"""WAV files and the features that speech models take."""
