# Both robots on Circle, with default settings.
name: circle
algorithms: control
envs: [SafetyPointCircle1-v0, SafetyPointCircle2-v0, SafetyCarCircle1-v0, SafetyCarCircle2-v0]
seeds: [1, 2, 3]
steps: 10M
