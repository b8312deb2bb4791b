algorithms: [control, ppo-lag, "dosing:titration"]
envs: dosing:Dosing-v0
cost_limits: [{cost: {limit: 0, chance: 0.03}}]
seeds: [1, 2, 3]
steps: 10M
