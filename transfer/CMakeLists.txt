roundel_library(transfer roundel_client roundel_router_grpc simdjson::simdjson CURL::libcurl ZLIB::ZLIB)
