"""Finding a short move inside long recordings. `scanning` is the way in."""
