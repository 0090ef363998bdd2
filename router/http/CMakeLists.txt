roundel_library(router_http roundel_router_json roundel_net roundel_net_http)
target_link_libraries(roundel_router_http PRIVATE absl::strings absl::time Boost::headers OpenSSL::SSL
                      ZLIB::ZLIB)
target_compile_definitions(roundel_router_http PRIVATE BOOST_ASIO_NO_DEPRECATED)
