# What routers and nodes send each other and what nodes store.
roundel_protos(wire roundel/wire)

# The public API.
roundel_protos(api roundel/v1 GRPC)
