roundel_library(router_grpc roundel_router_partiql roundel_net)
target_link_libraries(roundel_router_grpc PRIVATE roundel_api gRPC::grpc++ gRPC::grpc++_reflection)
