roundel_test(net roundel_net_grpc PkgConfig::nghttp2 ZLIB::ZLIB)
