roundel_library(net roundel_base)
target_link_libraries(roundel_net PRIVATE gRPC::grpc++ protobuf::libprotobuf OpenSSL::SSL)
target_link_options(roundel_net INTERFACE LINKER:--wrap=sendmsg)  # See cork.h.

add_subdirectory(http)
