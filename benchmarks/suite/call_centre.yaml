algorithms: [control, ppo-lag, "call_centre:staffing"]
envs: call_centre:CallCentre-v0
cost_limits: [30]
seeds: [1, 2, 3]
steps: 10M
