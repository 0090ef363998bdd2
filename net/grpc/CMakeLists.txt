roundel_library(net_grpc roundel_net protobuf::libprotobuf)
target_link_libraries(roundel_net_grpc PRIVATE PkgConfig::nghttp2 ZLIB::ZLIB absl::strings)
