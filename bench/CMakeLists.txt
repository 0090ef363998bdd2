roundel_protos(etcd etcd)
roundel_library(bench roundel_base roundel_net roundel_api roundel_client roundel_etcd roundel_bench_http
                gRPC::grpc++ absl::flat_hash_map absl::strings)
target_link_options(roundel_bench INTERFACE LINKER:--wrap=sendmsg)  # See cork.h.

add_subdirectory(http)
