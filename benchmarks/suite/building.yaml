algorithms: [control, ppo-lag, "building:thermostat"]
envs: building:Building-v0
cost_limits: [{comfort: {limit: 0, chance: 0.05}, peak: 2}]
seeds: [1, 2, 3]
steps: 10M
