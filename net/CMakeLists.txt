roundel_library(net roundel_base)
target_link_libraries(roundel_net PRIVATE gRPC::grpc++ protobuf::libprotobuf OpenSSL::SSL)

add_subdirectory(http)
