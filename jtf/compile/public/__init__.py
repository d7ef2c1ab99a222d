"""The clustering passes as functions from GraphDef to GraphDef, under TensorFlow's rules."""
