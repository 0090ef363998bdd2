roundel_library(server roundel_node roundel_router_grpc roundel_router_http roundel_router_console
                prometheus-cpp::core)
