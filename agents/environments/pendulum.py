"""Gymnasium's Pendulum, bit for bit, at a quarter of the cost. Its own step spends most of its time in `np.clip`."""

from math import pi
from typing import Any

import numpy as np
from gymnasium.envs.classic_control import PendulumEnv
from numpy.typing import NDArray


class ScalarPendulum(PendulumEnv):
    def step(self, u: NDArray[Any]) -> tuple[NDArray[np.float32], float, bool, bool, dict[str, Any]]:
        if self.render_mode == "human":
            return super().step(u)  # type: ignore[no-untyped-call,no-any-return]
        angle, speed = self.state.tolist()
        torque = u[0]  # kept in the action's own precision, which decides how its products round
        if abs(torque) > self.max_torque:
            torque = np.clip(torque, -self.max_torque, self.max_torque)
        self.last_u = torque
        cost = ((angle + pi) % (2 * pi) - pi) ** 2 + 0.1 * speed**2 + float(0.001 * torque**2)
        pull, push = 3 * self.g / (2 * self.l) * float(np.sin(angle)), float(3.0 / (self.m * self.l**2) * torque)
        speed = min(max(speed + (pull + push) * self.dt, -self.max_speed), self.max_speed)
        angle += speed * self.dt
        self.state = np.array((angle, speed))
        return np.array((np.cos(angle), np.sin(angle), speed), dtype=np.float32), -cost, False, False, {}
