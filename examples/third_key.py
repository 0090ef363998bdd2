"""A third key inside the range key: a game's events by world, then player, then time.

A table has two keys, so the player and the time share one, as `player:time`. Strings sort by their
bytes, which is why the time has a fixed width.
"""

from common import Plain, connect, create_empty_table, put, query

TABLE = "example_events"

stub = connect()
create_empty_table(stub, TABLE, world=str, player_time=str)


def range_key(player: str, time: int) -> str:
    return f"{player}:{time:06}"


def show(title: str, condition: str, values: Plain) -> None:
    print(title)
    for event in query(stub, TABLE, f"world = :world AND {condition}", {":world": "mars"} | values):
        print(" ", event["player_time"], event["deed"])


for world, player, time, deed in [
    ("mars", "ann", 1200, "built a dome"),
    ("mars", "bob", 40, "landed"),
    ("mars", "ann", 95, "landed"),
    ("mars", "anna", 500, "landed"),
    ("mars", "ann", 700, "found ice"),
    ("venus", "ann", 300, "melted"),
]:
    put(stub, TABLE, world=world, player_time=range_key(player, time), deed=deed)

# The colon is part of the prefix, or anna's events would match too.
show("All that ann did:", "begins_with(player_time, :player)", {":player": "ann:"})

# An open comparison runs on into the players who sort later...
show("From ann at 700 on:", "player_time >= :first", {":first": range_key("ann", 700)})

# ...so one player's stretch of time needs both its ends.
show(
    "What ann did from 700 on:",
    "player_time BETWEEN :first AND :last",
    {":first": range_key("ann", 700), ":last": range_key("ann", 999_999)},
)
