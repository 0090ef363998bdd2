roundel_protos(etcd etcd)
roundel_library(bench roundel_base roundel_api roundel_etcd gRPC::grpc++ absl::flat_hash_map
                absl::strings)
# gRPC's -pthread defines this macro, which glibc ignores but the precompiled headers lack.
target_compile_options(roundel_bench PRIVATE -U_REENTRANT)
