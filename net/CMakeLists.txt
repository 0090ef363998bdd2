roundel_library(net roundel_base)
target_link_libraries(roundel_net PRIVATE gRPC::grpc++ protobuf::libprotobuf)
# gRPC's -pthread defines this macro, which glibc ignores but the precompiled headers lack.
target_compile_options(roundel_net PRIVATE -U_REENTRANT)
