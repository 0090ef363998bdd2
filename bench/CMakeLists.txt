roundel_protos(etcd etcd)
roundel_library(bench roundel_base roundel_net roundel_api roundel_client roundel_etcd roundel_bench_http
                absl::flat_hash_map absl::strings)

add_subdirectory(http)
add_subdirectory(slow_disk)
