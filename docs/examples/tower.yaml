algorithms: [control, "tower:float_switch"]
envs: tower:Tower-v0
cost_limits:
  - dry: {limit: 0, chance: 0.02}  # The tower runs dry in at most 2% of episodes,
    starts: 6                      # and the pumps start at most 6 times on average.
start_from: tower:float_switch
steps: 1M
