"""Living with code that is not ours: finding it, telling its versions apart, surviving it."""
