# What routers and nodes send each other and what nodes store.
roundel_protos(wire roundel/wire)

# The public API.
roundel_protos(api roundel/v1 GRPC)

# Health checks and reflection.
roundel_protos(introspection grpc/health/v1 grpc/reflection/v1 grpc/reflection/v1alpha)
