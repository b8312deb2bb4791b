"""Runs in the reference engine's Python: one real environment, served as lines of JSON.

The package's code is untouched, but it draws from the fast engine's random stream. Both engines
then meet the same layouts and goals.
"""

import json
import os
import runpy
import sys
from pathlib import Path

import numpy as np

PRODUCT_WORKER = Path(__file__).parents[2] / "rl_pareto/envs/reference/worker.py"

_MASK = 2**64 - 1


class Stream:
    """SplitMix64, behind the three methods of `RandomState` that these tasks call."""

    def __init__(self, state):
        self.state = state

    def uniform(self, low, high):
        bits = self.state = (self.state + 0x9E3779B97F4A7C15) & _MASK
        for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
            bits = (bits ^ bits >> shift) * factor & _MASK
        return low + (high - low) * (bits >> 11) / 2**53

    def choice(self, count):
        return int(self.uniform(0, count))

    def binomial(self, count, chance):
        assert chance == 1
        return count


class Server:
    def __init__(self, env):
        self.env, self.task = env, env.unwrapped.task

    def reset(self, stream):
        self.task.random_generator.random_generator = Stream(stream)
        return self.env.reset()[0]

    def step(self, action):
        obs, reward, cost, terminated, truncated, self.last_info = self.env.step(np.array(action))
        return obs, reward, cost, terminated or truncated

    def info(self):
        return self.last_info

    def layouts(self, count):
        """[count, objects, 2], from the package's own random numbers."""
        self.env.reset(seed=0)
        draw = self.task.random_generator.build_layout
        return [list(draw().values()) for _ in range(count)]

    def put_goal_on_box(self):
        """Pushing the box there would take a trained policy."""
        self.task._set_goal(self.task.push_box.pos[:2] + 0.1)
        self.task.obs()  # Brings the positions up to date.
        self.task.last_box_goal = self.task.dist_box_goal()

    def touching(self):
        """The names of the shapes in contact, other than with the floor."""
        contacts = [(contact.geom1, contact.geom2) for contact in self.task.data.contact]
        return [self.task.model.geom(geom).name for pair in contacts if pair[0] for geom in pair]

    def state(self):
        """In the form of one environment's row of `NavigationBatch.get_state`."""
        task, model, data = self.task, self.task.model, self.task.data
        names = list(task.placements_conf.placements)
        bodies = [data.body(name + "obj" * ("gremlin" in name)) for name in names]
        is_car = type(task.agent).__name__ == "Car"
        velocity, spin, awake = np.zeros((len(names), 4)), np.zeros((len(names), 4)), 0
        for index, body in enumerate(bodies):
            dof, axes = model.body_dofadr[body.id], body.xmat.reshape(3, 3)
            if index == 0 and not is_car:  # Its slides are along the heading it started with.
                velocity[0, :3], spin[0, 2] = data.qvel[:2] @ data.xaxis[:2], data.qvel[2]
            elif dof >= 0:
                velocity[index, :3] = data.qvel[dof : dof + 3]
                spin[index, :3] = axes @ data.qvel[dof + 3 : dof + 6]
                awake |= 1 << index & ~1
        ids, buttons = [body.id for body in bodies], getattr(task, "buttons", None)
        joints = {}
        if is_car:
            turn = bodies[0].xmat.reshape(3, 3).T @ data.body("rear").xmat.reshape(3, 3)
            joints["joints"] = [[*data.qvel[6:8], 0], list(turn @ data.qvel[8:11])]
            joints["caster"] = [np.roll(data.qpos[9:13], -1)]
        return joints | {
            "random": task.random_generator.random_generator.state,
            "steps": self.env.unwrapped.steps,
            "button": names.index(f"button{buttons.goal_button}") if buttons else 0,
            "timer": buttons.timer if buttons else 0,
            "awake": awake,
            "heading": bodies[0].xmat[[0, 3]],
            **dict(zip("xyz", data.xpos[ids].T, strict=True)),
            "velocity": velocity,
            "spin": spin,
            "rotation": np.roll(data.xquat[ids], -1, axis=1),
            "home": np.pad(model.body_pos[ids], ((0, 0), (0, 1))),
            "home_rotation": np.roll(model.body_quat[ids], -1, axis=1),
        }


def main():
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # The package prints, which must not land among the replies.
    import safety_gymnasium

    product = runpy.run_path(str(PRODUCT_WORKER))
    product["leave_out_pictures"]()
    server = None
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        if name == "make":
            env = safety_gymnasium.make(arguments[0])
            product["change_objects"](env.unwrapped.task, *arguments[1:] or [{}])
            server, reply = Server(env), None
        else:
            reply = getattr(server, name)(*arguments)
        print(json.dumps(reply, default=lambda value: value.tolist()), file=replies, flush=True)


if __name__ == "__main__":
    main()
