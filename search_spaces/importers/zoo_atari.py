"""Which ids are Atari games, and how each one skips frames."""

import re

from sweep.search_spaces.importers.draft import Draft

# Ids such as Pong-v4 follow no pattern of their own. ALE registers them for these games only, and adds no more.
_OLDER_GAMES = """
    Adventure AirRaid Alien Amidar Assault Asterix Asteroids Atlantis BankHeist BattleZone BeamRider Berzerk Bowling
    Boxing Breakout Carnival Centipede ChopperCommand CrazyClimber Defender DemonAttack DoubleDunk ElevatorAction Enduro
    FishingDerby Freeway Frostbite Gopher Gravitar Hero IceHockey Jamesbond JourneyEscape Kangaroo Krull KungFuMaster
    MontezumaRevenge MsPacman NameThisGame Phoenix Pitfall Pong Pooyan PrivateEye Qbert Riverraid RoadRunner Robotank
    Seaquest Skiing Solaris SpaceInvaders StarGunner Tennis TimePilot Tutankham UpNDown Venture VideoPinball WizardOfWor
    YarsRevenge Zaxxon
"""
_OLDER_ID = re.compile(rf"({'|'.join(_OLDER_GAMES.split())})(-ram)?(Deterministic)?-v[04]")


def is_atari(env: str) -> bool:
    name = env.rpartition(":")[2]  # after a module to import, as in ale_py:Pong-v4
    return name.startswith("ALE/") or "NoFrameskip" in name or bool(_OLDER_ID.fullmatch(name))


def note_frames(env: str, builtin: bool, draft: Draft) -> None:
    """Says how `env` differs from the NoFrameskip-v4 ids, for which the Zoo's Atari settings were tuned."""
    if "NoFrameskip" not in env:
        own = "4" if "ALE/" in env or "Deterministic" in env else "2 to 4"
        if builtin:
            effect = (
                "That is switched off here, so a step is 4 frames, as on the NoFrameskip ids that the Zoo tunes on."
            )
        else:
            effect = "The Zoo's AtariWrapper repeats each such step 4 times. For 4 frames, use a NoFrameskip-v4 id."
        draft.note(f"{env} skips {own} frames by itself. {effect}")
    if not env.endswith("-v4"):
        draft.note(f"{env} repeats the last action a quarter of the time, which the -v4 ids don't.")
