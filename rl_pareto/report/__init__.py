"""Tables, figures, the page and video."""
