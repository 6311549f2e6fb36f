"""ALE's environment, bit for bit, without loading the ROM again for every episode.

ALE seeds its generator of sticky actions only while it loads a ROM, so each `reset(seed=...)` loads it again. That
takes longer than a short episode. Here the emulator's state is kept after the first load, and each reset restores
that state with the generator of their own seed written into it.
"""

import struct
from typing import Any

import numpy as np
from ale_py import ALEState
from ale_py.env import AtariEnv

HEADER, FOOTER = 28, 8  # the bytes around the emulator's own part of a serialised ALEState

# ALE reads these as it loads a ROM, so after a wrapper has changed one, the ROM must be loaded again.
SETTINGS = (
    *("repeat_action_probability", "frame_skip", "max_num_frames_per_episode", "truncate_on_loss_of_life"),
    *("color_averaging", "palette", "paddle_min", "paddle_max", "reward_min", "reward_max", "system_random_seed"),
    *("cpu", "sound", "sound_obs", "display_screen", "record_screen_dir", "record_sound_filename"),
)


class LoadedOnceAtari(AtariEnv):  # type: ignore[misc, unused-ignore]  # its base is Any where ALE is not installed
    _loaded: "LoadedGame | None" = None
    _loaded_with: tuple[object, ...] = ()

    def load_game(self) -> None:
        seed = self.ale.getInt("random_seed")
        settings = (self._game, self._game_mode, self._game_difficulty, *map(self.ale.getString, SETTINGS))
        if self._loaded is not None and settings == self._loaded_with:
            self.ale.restoreState(self._loaded.with_seed(seed))
            return
        super().load_game()
        self._loaded, self._loaded_with = LoadedGame.read(self.ale.cloneState(include_rng=True), seed), settings


class LoadedGame:
    """The emulator's state just after loading, cut in two where its generator stands."""

    def __init__(self, state: ALEState, before: bytes, after: bytes) -> None:
        self.state, self.before, self.after = state, before, after

    @classmethod
    def read(cls, state: Any, seed: int) -> "LoadedGame | None":
        """Returns None unless the state holds the newly seeded generator. The ROM is then loaded every time.

        That happens if a game draws from the generator as it starts, as Berzerk does, or if ALE stores it otherwise.
        """
        before, _, after = state.serialize()[HEADER:-FOOTER].rpartition(_generator(seed))
        game = cls(state, before, after)
        return game if game.with_seed(seed).equals(state) else None

    def with_seed(self, seed: int) -> ALEState:
        return ALEState(self.state, self.before + _generator(seed) + self.after)


def _generator(seed: int) -> bytes:
    """A newly seeded `std::mt19937` as ALE stores it: the text's length, its 624 words and its position."""
    _, words, position, *_ = np.random.RandomState(seed % 2**32).get_state()
    text = " ".join(map(str, [*np.asarray(words).tolist(), position])).encode()
    return struct.pack("<i", len(text)) + text
