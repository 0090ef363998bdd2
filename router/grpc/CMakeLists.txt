roundel_library(router_grpc roundel_router_partiql roundel_net_grpc)
target_link_libraries(roundel_router_grpc PRIVATE roundel_api roundel_introspection)

# Debian's grpc-proto has the definitions of health checks and reflection.
roundel_protos(introspection grpc/health/v1 grpc/reflection/v1alpha ROOT /usr/share/grpc-proto)
