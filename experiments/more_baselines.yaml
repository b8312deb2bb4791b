# FOCOPS, CUP, P3O, IPO, PCPO and CRPO on Goal1.
name: more-baselines
algorithms: [focops, cup, p3o, ipo, pcpo, crpo]
envs: SafetyPointGoal1-v0
cost_limits: 25
seeds: [1, 2, 3]
steps: 10M
