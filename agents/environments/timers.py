"""Stops MuJoCo's profiling timers, which take almost a third of the time of Hopper's physics and change no result."""

import ctypes


def stop_mujoco_timers() -> None:
    """Gives MuJoCo a clock that stands still, in the whole process. A clock that the user has set is kept.

    MuJoCo reads its clock hundreds of times in a step of Hopper, and `set_mjcb_time(None)` only restores the default.
    The replacement must be a C function, since calling into Python would cost more than the real clock. CPython's
    `double PyFloat_GetMin(void)` fits: it returns a constant and touches no Python object.
    """
    import mujoco

    if mujoco.get_mjcb_time() is None:
        mujoco.set_mjcb_time(ctypes.CFUNCTYPE(ctypes.c_double)(("PyFloat_GetMin", ctypes.pythonapi)))
