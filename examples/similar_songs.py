"""Songs that sound alike, by a vector index with a filter.

A real program gets each vector from an embedding model. These have three numbers that were chosen
by hand: tempo, loudness and how much of the song is piano.
"""

from roundel.v1 import roundel_pb2 as api

from common import connect, create_empty_table, from_item, to_item

TABLE = "example_songs"

BY_SOUND = api.Index(
    index_name="by_sound",
    kind=api.INDEX_KIND_VECTOR,
    vector=api.VectorOptions(
        attribute="sound",
        dimensions=3,
        distance=api.VECTOR_DISTANCE_COSINE,
        filters=[api.KeyAttribute(name="genre", type=api.KEY_TYPE_STRING)],
    ),
)

stub = connect()
create_empty_table(stub, TABLE, [BY_SOUND], title=str)


def add(title: str, genre: str, sound: list[float]) -> None:
    item = to_item(title=title, genre=genre)
    item.attributes["sound"].l.values.extend(api.Value(n=str(number)) for number in sound)
    stub.PutItem(api.PutItemRequest(table_name=TABLE, item=item))


def show(heading: str, sound: list[float], genre: str = "") -> None:
    print(heading)
    request = api.SearchVectorsRequest(
        table_name=TABLE, index_name="by_sound", search_vector=sound, top_k=2
    )
    if genre:
        request.search_condition_expression = "genre = :genre"
        request.expression_attribute_values[":genre"].s = genre
    for result in stub.SearchVectors(request).results:
        print(f"  {result.score:.3f}", from_item(result.item)["title"])


add("Sinnerman", "soul", [0.9, 0.7, 0.8])
add("Lilac Wine", "soul", [0.1, 0.2, 0.9])
add("Peace Piece", "jazz", [0.1, 0.1, 1.0])
add("Giant Steps", "jazz", [1.0, 0.6, 0.3])

QUIET_PIANO = [0.1, 0.1, 0.8]
show("Quiet piano:", QUIET_PIANO)
show("Quiet piano, but only soul:", QUIET_PIANO, genre="soul")

# There is no wait for the index: a search sees every write that has been answered.
stub.DeleteItem(api.DeleteItemRequest(table_name=TABLE, key=to_item(title="Peace Piece")))
show("Quiet piano, after a delete:", QUIET_PIANO)
