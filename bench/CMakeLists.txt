roundel_protos(etcd etcd)
roundel_library(bench roundel_base roundel_api roundel_etcd gRPC::grpc++ absl::flat_hash_map
                absl::strings)
