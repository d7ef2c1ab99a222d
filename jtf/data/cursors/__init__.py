"""How each kind of stage is iterated."""
